"""What the order search asks of a score. A set of nodes is an integer with one bit for each."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol


class Family(NamedTuple):
    """A node's parents, and its log likelihood given them, less a price and the likelihood given none."""

    score: float
    parents: int
    terms: tuple[int, ...] = ()


class NodeScore(Protocol):
    allowed: int
    required: int

    def best(self, candidates: int) -> Family:
        """The best parents that it can find among the candidates, with all that are required."""


def mask_of(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in {int(node) for node in nodes})


def nodes_in(mask: int) -> list[int]:
    nodes = []
    while mask:
        nodes.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return nodes
