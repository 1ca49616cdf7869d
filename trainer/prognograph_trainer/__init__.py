"""Training: from a table to a bundle.

`JointClassifier` and `JointRegressor` do it all. `cohort.build_cohort` and `pipeline.train` are the steps.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prognograph_trainer.estimators import JointClassifier, JointRegressor

__all__ = ["JointClassifier", "JointRegressor"]


def __getattr__(name: str) -> Any:
    # On first use, so that typing a table or simulating one does not wait for torch.
    if name in __all__:
        return getattr(import_module("prognograph_trainer.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
