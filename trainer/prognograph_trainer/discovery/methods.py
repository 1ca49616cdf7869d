"""The ways to search for a graph, and what they all share."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from prognograph_core.errors import InputError
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.discovery.edge_score import ScoreName
from prognograph_trainer.discovery.independence import TestName

Method: TypeAlias = Literal["joint", "order", "pc", "ges", "hill-climb", "mmhc"]

RESAMPLES = 20
_MAX_RESAMPLED_ROWS = 5000
# A required edge is in the graph, and in the model, even if the data give it no weight.
MIN_STRENGTH = 0.01
_TESTING = ("pc", "mmhc")
_SCORING = ("order", "ges", "hill-climb", "mmhc")


@dataclass(frozen=True)
class Algorithm:
    """None leaves a setting at the method's default."""

    method: Method
    test: TestName | None = None
    score: ScoreName | None = None
    alpha: float | None = None

    def __post_init__(self) -> None:
        for name, kind in (("method", Method), ("test", TestName), ("score", ScoreName)):
            if (value := getattr(self, name)) not in (*get_args(kind), None):
                raise InputError(f"the {name} must be one of {', '.join(get_args(kind))}, not {value!r}")
        for name, takers in (("test", _TESTING), ("alpha", _TESTING), ("score", _SCORING)):
            if getattr(self, name) is not None and self.method not in takers:
                raise InputError(f"--{name} is for {', '.join(takers)}, and not for {self.method}")
        if self.alpha is not None and not 0 < self.alpha < 1:
            raise InputError(f"--alpha must be between 0 and 1, not {self.alpha:g}")

    @property
    def is_classical(self) -> bool:
        return self.score is not None or self.method not in ("joint", "order")


def resample(rows: int, seed: int, number: int) -> tuple[Rows, np.random.Generator]:
    """A random half of so many rows, and the generator to go on with."""
    generator = np.random.default_rng([seed, number, 3])
    return generator.permutation(rows)[: min(rows // 2, _MAX_RESAMPLED_ROWS)], generator
