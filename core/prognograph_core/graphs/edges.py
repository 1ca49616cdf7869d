"""The edges of a causal graph."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from prognograph_core.graphs.pdag import Pdag

type Arrow = tuple[str, str]
# What a direction rests on: the user's word, an assumption about the columns, or the data.
type Basis = Literal[
    "knowledge", "exogenous", "outcome last", "formula", "time order", "residuals", "independences"
]
BASIS_WORDS: dict[Basis, str] = {
    "knowledge": "the knowledge given",
    "exogenous": "nothing causing its source",
    "outcome last": "the outcome coming last",
    "formula": "one being computed from the other",
    "time order": "the time order that their names suggest",
    "residuals": "a curve that fits only this way",
    "independences": "independences in the data",
}
# Shares of resamples, below which an edge, or its direction, is shown as doubtful.
UNSTABLE = 0.5
UNSURE_DIRECTION = 0.75
EDGE_CAUTION = "Edges learnt from observational data are leads to check, not proof of cause."


class Edge(BaseModel, frozen=True):
    source: str
    target: str
    directed: bool = True
    weight: float = 1
    stability: float | None = None  # the share of resamples that join the two nodes, if there were any
    direction_stability: float | None = None  # the share of those in which the edge points this way
    basis: Basis | None = None  # of a learnt edge that is directed

    def __str__(self) -> str:
        return f"{self.source} {'->' if self.directed else '--'} {self.target}"

    @property
    def is_stable(self) -> bool:
        return self.drawn_stabilities[0] >= UNSTABLE

    @property
    def is_settled(self) -> bool:
        """Some graphs in files direct every edge with no basis, and then only the resamples can speak."""
        return self.directed and (self.basis is not None or self.drawn_stabilities[1] >= UNSURE_DIRECTION)

    @property
    def drawn_stabilities(self) -> tuple[float, float]:
        """An edge that was not resampled is drawn in full."""
        found = 1 if self.stability is None else self.stability
        return found, 1 if self.direction_stability is None else self.direction_stability


def as_pdag(nodes: Sequence[str], edges: Sequence[Edge]) -> Pdag:
    index = {name: index for index, name in enumerate(nodes)}
    arrows = [(index[edge.source], index[edge.target]) for edge in edges if edge.directed]
    lines = [(index[edge.source], index[edge.target]) for edge in edges if not edge.directed]
    return Pdag(len(nodes), arrows, lines)
