"""What the order search asks of a score. Its sets of nodes are those of `node_sets`."""

from typing import NamedTuple, Protocol


class ParentSet(NamedTuple):
    """A node's parents, and its log likelihood given them, less a price and the likelihood given none."""

    score: float
    parents: int
    terms: tuple[int, ...] = ()


class NodeScore(Protocol):
    allowed: int
    required: int

    def best(self, candidates: int) -> ParentSet:
        """The best parents that it can find among the candidates, with all that are required."""
