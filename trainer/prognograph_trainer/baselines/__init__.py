"""Models to compare with, fitted on the same splits as the joint model."""

from collections.abc import Callable
from typing import NamedTuple

from prognograph_core.cells import Floats
from prognograph_trainer.baselines import castle, causal_gae, classical
from prognograph_trainer.model.job import Job


class Baseline(NamedTuple):
    # Returns, for each of the job's splits, predictions on its test rows: [rows, outputs].
    fit: Callable[[Job], list[Floats]]
    stacked: bool


BASELINES = {
    "linear": Baseline(classical.linear, stacked=False),
    "boosting": Baseline(classical.boosting, stacked=False),
    "mlp": Baseline(classical.mlp, stacked=False),
    "mlp-l2": Baseline(classical.mlp_l2, stacked=False),
    "mlp-l2-validated": Baseline(classical.mlp_l2_validated, stacked=False),
    "castle": Baseline(castle.fit, stacked=True),
    "causal-gae": Baseline(causal_gae.fit, stacked=True),
}
