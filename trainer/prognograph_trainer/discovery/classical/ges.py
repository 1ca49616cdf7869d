"""Greedy equivalence search (Chickering, 2002): add edges to a class of graphs, then take edges away."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prognograph_core.graphs.pdag import Pdag, members_of
from prognograph_trainer.discovery.classical.edge_score import MIN_GAIN, EdgeScore
from prognograph_trainer.discovery.constraints import Constraints
from prognograph_trainer.workers import Heartbeat

_MAX_CLIQUES = 256


class _Move(NamedTuple):
    loss: float
    source: int
    target: int
    given: int  # the target's neighbours that count as its parents


def ges(score: EdgeScore, constraints: Constraints, heartbeat: Heartbeat) -> Pdag:
    size = len(constraints.allowed)
    pdag = constraints.class_of(Pdag(size, np.argwhere(constraints.required).tolist()))
    for phase in (_Insertions(score, constraints), _Deletions(score, constraints)):
        while move := phase.best(pdag):
            heartbeat()
            phase.apply(pdag, move)
            pdag = constraints.class_of(pdag.some_dag())
    return pdag


class _Phase(ABC):
    sign: int

    def __init__(self, score: EdgeScore, constraints: Constraints) -> None:
        self._score = score
        self._allowed = constraints.allowed_sets
        self._required = constraints.required_sets
        self._moves: dict[tuple[int, ...], list[_Move]] = {}

    def best(self, pdag: Pdag) -> _Move | None:
        moves = sorted(move for target in range(len(pdag)) for move in self._paying(pdag, target))
        return next((move for move in moves if self.is_valid(pdag, move)), None)

    @abstractmethod
    def choices(self, pdag: Pdag, target: int) -> Iterator[tuple[int, int]]: ...

    def is_valid(self, pdag: Pdag, move: _Move) -> bool:
        return True

    @abstractmethod
    def apply(self, pdag: Pdag, move: _Move) -> None: ...

    def _paying(self, pdag: Pdag, target: int) -> list[_Move]:
        """These change only with the edges at the target and at its neighbours."""
        near = (target, *members_of(pdag.neighbours[target]))
        key = (pdag.parents[target], *near, *map(pdag.adjacent, near))
        if key not in self._moves:
            choices = list(self.choices(pdag, target))
            parents = pdag.parents[target]
            gains = self._score.gains(
                [(source, target, (given | parents) & ~(1 << source)) for source, given in choices]
            )
            self._moves[key] = [
                _Move(-self.sign * gain, source, target, given)
                for gain, (source, given) in zip(gains, choices, strict=True)
                if self.sign * gain > MIN_GAIN
            ]
        return self._moves[key]


class _Insertions(_Phase):
    sign = 1

    def choices(self, pdag: Pdag, target: int) -> Iterator[tuple[int, int]]:
        cliques = _cliques(pdag, pdag.neighbours[target])
        for source in members_of(self._allowed[target] & ~pdag.adjacent(target)):
            shared = pdag.neighbours[target] & pdag.adjacent(source)
            yield from ((source, clique) for clique in cliques if not shared & ~clique)

    def is_valid(self, pdag: Pdag, move: _Move) -> bool:
        return not pdag.reached(move.target, along_lines=True, avoiding=move.given) >> move.source & 1

    def apply(self, pdag: Pdag, move: _Move) -> None:
        for parent in (move.source, *members_of(move.given & ~pdag.adjacent(move.source))):
            pdag.orient(parent, move.target)


class _Deletions(_Phase):
    sign = -1

    def choices(self, pdag: Pdag, target: int) -> Iterator[tuple[int, int]]:
        for source in members_of((pdag.parents[target] | pdag.neighbours[target]) & ~self._required[target]):
            yield from (
                (source, kept) for kept in _cliques(pdag, pdag.neighbours[target] & pdag.adjacent(source))
            )

    def apply(self, pdag: Pdag, move: _Move) -> None:
        pdag.remove(move.source, move.target)
        for child in members_of(pdag.neighbours[move.target] & pdag.adjacent(move.source) & ~move.given):
            pdag.orient(move.target, child)
            if pdag.neighbours[move.source] >> child & 1:
                pdag.orient(move.source, child)


def _cliques(pdag: Pdag, among: int) -> list[int]:
    """The empty one too. Past a limit, only those of the first nodes grow."""
    cliques = [0]
    for node in members_of(among):
        cliques += [
            clique | 1 << node for clique in cliques[:_MAX_CLIQUES] if not clique & ~pdag.adjacent(node)
        ]
    return cliques
