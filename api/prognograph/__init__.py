"""Clinical outcome prediction with a causal graph.

    import prognograph as pg

    model = pg.fit("cohort.csv", "died")
    model.predict("new_patients.csv")

Each name loads on first use, so neither torch nor gRPC is imported until it is needed.
"""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prognograph.causal import discover, effect
    from prognograph.model import Model, load
    from prognograph.training import describe, fit, retrain
    from prognograph_client import AsyncClient, Client
    from prognograph_core.errors import DataWarning, InputError
    from prognograph_core.graph_reading import read_graph
    from prognograph_core.identification import identify
    from prognograph_core.whatif.questions import Between
    from prognograph_trainer.discovery.knowledge import Knowledge
    from prognograph_trainer.estimators import JointClassifier, JointRegressor
    from prognograph_trainer.survival_estimator import JointSurvival

# In a checkout, the generated `prognograph.v1` lies in another folder.
__path__ = extend_path(__path__, __name__)

_NAMES = {
    "prognograph.causal": ("discover", "effect"),
    "prognograph.model": ("Model", "load"),
    "prognograph.training": ("describe", "fit", "retrain"),
    "prognograph_client": ("AsyncClient", "Client"),
    "prognograph_core.errors": ("DataWarning", "InputError"),
    "prognograph_core.graph_reading": ("read_graph",),
    "prognograph_core.identification": ("identify",),
    "prognograph_core.whatif.questions": ("Between",),
    "prognograph_trainer.discovery.knowledge": ("Knowledge",),
    "prognograph_trainer.estimators": ("JointClassifier", "JointRegressor"),
    "prognograph_trainer.survival_estimator": ("JointSurvival",),
}
__all__ = [
    "AsyncClient",
    "Between",
    "Client",
    "DataWarning",
    "InputError",
    "JointClassifier",
    "JointRegressor",
    "JointSurvival",
    "Knowledge",
    "Model",
    "describe",
    "discover",
    "effect",
    "fit",
    "identify",
    "load",
    "read_graph",
    "retrain",
]


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
