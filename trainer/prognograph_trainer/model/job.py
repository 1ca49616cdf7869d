"""What any fit is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from prognograph_core.errors import InputError
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split

# Told what share of a piece of work is done. It may raise, to cancel the work.
Progress: TypeAlias = Callable[[float], None]


def ignore_progress(done: float) -> None:
    pass


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")


@dataclass(frozen=True)
class Job:
    """Fit one model on each of `splits`."""

    cohort: Cohort
    splits: Sequence[Split]
    seed: int = 0
    device: str = "cpu"
    progress: Progress = ignore_progress

    def heartbeat(self) -> None:
        """For work of unknown length: no progress to report, but a chance to be cancelled."""
        self.progress(0)
