"""A set of nodes as an integer, with one bit for each."""

from collections.abc import Iterable


def mask_of(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in {int(node) for node in nodes})


def nodes_in(mask: int) -> list[int]:
    nodes = []
    while mask:
        nodes.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return nodes
