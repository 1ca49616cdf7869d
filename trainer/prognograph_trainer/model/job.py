"""What any fit is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.splits import Split
from prognograph_trainer.progress import Progress, ignore_progress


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
