"""What any fit is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split

# Told what share of a piece of work is done. It may raise, to cancel the work.
Progress: TypeAlias = Callable[[float], None]


def ignore_progress(done: float) -> None:
    pass


@dataclass(frozen=True)
class Job:
    """Fit one model on each of `splits`."""

    cohort: Cohort
    splits: Sequence[Split]
    seed: int = 0
    device: str = "cpu"
    progress: Progress = ignore_progress
