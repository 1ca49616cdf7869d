"""Models to compare with, fitted on the same splits as the joint model."""

from collections.abc import Callable
from typing import NamedTuple

from prognograph_core.columns.cells import Floats
from prognograph_trainer.baselines import castle, causal_gae, classical
from prognograph_trainer.model import paper
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.settings import Schedule


class Baseline(NamedTuple):
    # Returns, for each of the job's splits, predictions on its test rows: [rows, outputs].
    fit: Callable[[Job], list[Floats]]
    schedule_for: Callable[[int], Schedule] | None = None  # of a stack of networks, given the rows


BASELINES = {
    "linear": Baseline(classical.linear),
    "boosting": Baseline(classical.boosting),
    "mlp": Baseline(classical.mlp),
    "mlp-l2": Baseline(classical.mlp_l2),
    "mlp-l2-validated": Baseline(classical.mlp_l2_validated),
    "castle": Baseline(castle.fit, castle.schedule_for),
    "causal-gae": Baseline(causal_gae.fit, paper.schedule_for),
}
