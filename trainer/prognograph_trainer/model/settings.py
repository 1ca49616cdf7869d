"""How long and how fast a stack trains."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """Adam for `rounds` of `steps`. Stopping and the Lagrangian's updates come between rounds."""

    rounds: int
    steps: int
    batch_rows: int
    learning_rate: float
    anneal: bool = False  # lower the rate along a cosine, to nothing
    hiding: float = 0.0  # the largest share of a row's cells that training hides

    def rate_at(self, done: float) -> float:
        return self.learning_rate * ((1 + math.cos(math.pi * done)) / 2 if self.anneal else 1)
