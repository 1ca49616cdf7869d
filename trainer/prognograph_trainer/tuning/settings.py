"""What to tune, and where."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.errors import InputError, check_seed, unknown_name
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.execution.checkpoints import Checkpoints
from prognograph_trainer.execution.dispatch import Device, Dispatch, dispatching
from prognograph_trainer.execution.tasks import Task, Workload
from prognograph_trainer.learners.baselines import BASELINES
from prognograph_trainer.learners.presets import PRESETS, JointLearner
from prognograph_trainer.model.feed import Schedule
from prognograph_trainer.workers import Progress

type Preset = Literal["default", "paper"]
MAX_FOLDS = 50
MAX_KAPPAS = 20


@dataclass(frozen=True)
class TrainSettings:
    """How to train.

    Args:
        preset: `paper` is the published model, and slow.
        kappas: The weights of the outcome's loss to try.
        folds: Of cross-validation. A small cohort gets fewer.
        baselines: The models to compare with. The default preset blends with linear, boosting and cox.
        seed: The same seed repeats a run.
        knowledge: What is known of the graph.
        schedule: Replaces the preset's own.
        device: `auto` takes a GPU if the job is large and a trial on the card goes well.
        ray: "local", a cluster's address, or None to read the environment.
        checkpoints: A folder from which an interrupted run resumes.
        thresholds: Rising risks to report at, which also bound the bands that are served.
    """

    preset: Preset = "default"
    kappas: tuple[float, ...] = (0.1, 0.25, 0.5, 0.75, 0.9)
    folds: int = 10
    baselines: tuple[str, ...] = ("linear", "boosting")
    seed: int = 0
    knowledge: Knowledge = field(default_factory=Knowledge)
    schedule: Schedule | None = None
    device: Device = "auto"
    ray: str | None = None
    checkpoints: Path | None = None
    thresholds: tuple[float, ...] = ()

    @classmethod
    def of(cls, manifest: Manifest) -> TrainSettings:
        """Those that a bundle was trained with. The schedule follows the new cohort's size."""
        made: dict[str, Any] = manifest.settings
        return cls(
            made["preset"],
            tuple(made["kappas"]),
            made["most_folds"],
            tuple(made["baselines"]),
            made["seed"],
            Knowledge.model_validate(made["knowledge"]),
            thresholds=manifest.thresholds,
        )

    def __post_init__(self) -> None:
        if not (0 < len(self.kappas) <= MAX_KAPPAS and all(0 < kappa <= 1 for kappa in self.kappas)):
            raise InputError(f"give 1 to {MAX_KAPPAS} values of κ, above 0 and at most 1, not {self.kappas}")
        # Training, stopping and testing each take a fold.
        if not 3 <= self.folds <= MAX_FOLDS:
            raise InputError(f"folds must be from 3 to {MAX_FOLDS}, not {self.folds}")
        check_seed(self.seed)
        presets, devices = get_args(Preset.__value__), get_args(Device.__value__)
        if self.preset not in presets or self.device not in devices:
            raise InputError(f"the preset must be one of {presets} and the device of {devices}")
        for name in self.baselines:
            if name not in BASELINES:
                raise InputError(
                    f"{unknown_name('baseline', name, BASELINES)}; choose from {', '.join(BASELINES)}"
                )

    def learner(self) -> JointLearner:
        return PRESETS[self.preset](self.schedule, self.kappas, self.knowledge)

    def dispatching(
        self, workload: Workload, tasks: Sequence[Task], progress: Progress
    ) -> AbstractContextManager[Dispatch]:
        """Run on the machines that these settings name."""
        fitting = replace(self, device="auto", ray=None, checkpoints=None, thresholds=())
        run = f"{workload.cohort.data_hash()} {fitting}"
        checkpoints = Checkpoints(self.checkpoints, run) if self.checkpoints else None
        return dispatching(workload, tasks, progress, self.device, self.ray, checkpoints)
