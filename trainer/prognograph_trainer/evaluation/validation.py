"""Every model's predictions for patients whom it had not seen."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from prognograph_core.bundles.manifest import Forward
from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.evaluation.calibration import calibration
from prognograph_trainer.evaluation.metrics import differences, metrics
from prognograph_trainer.evaluation.truth import Truth


@dataclass(frozen=True)
class Predicted:
    """Each is [rows, c], and NaN in a row that was not tested."""

    model: Floats
    baselines: dict[str, Floats] = field(default_factory=dict)

    def scores(self, truth: Truth) -> dict[str, Any]:
        """The fields of the manifest's `Scores`."""
        tested = ~np.isnan(self.model[:, 0])
        truth, model = truth.take(tested), self.model[tested]
        return {
            "metrics": metrics(truth, model),
            "baselines": {name: metrics(truth, own[tested]) for name, own in self.baselines.items()},
            "differences": {
                name: differences(truth, model, own[tested]) for name, own in self.baselines.items()
            },
        }


@dataclass(frozen=True)
class Validation:
    cohort: Cohort
    folds: int
    held_out: Predicted
    forward: Predicted | None = None  # from models of the years before

    @cached_property
    def truth(self) -> Truth:
        return self.cohort.truth.cross_validated(self.folds)

    def manifest_fields(self) -> dict[str, Any]:
        cohort, forward = self.cohort, None
        if self.forward and cohort.years is not None:
            years = np.unique(cohort.years[~np.isnan(self.forward.model[:, 0])]).astype(int).tolist()
            by_year = {
                year: metrics(
                    cohort.truth.take(cohort.years == year), self.forward.model[cohort.years == year]
                )
                for year in years
            }
            forward = Forward(**self.forward.scores(cohort.truth), years=by_year)
        return self.held_out.scores(self.truth) | {
            "calibration": {
                name: calibration(self.truth, self.held_out.model, place)
                for name, place in shown_outputs(cohort).items()
            },
            "forward": forward,
            "class_counts": cohort.class_counts(),
        }


def shown_outputs(cohort: Cohort) -> dict[str, int]:
    """The place of each output, by name. Of two classes, the second says it all."""
    names = cohort.schema.output_names[: cohort.classes or 1]
    return {name: place for place, name in enumerate(names) if len(names) != 2 or place}
