"""What is predicted. Each kind of outcome is a class here, and the rest of training only calls them."""

from prognograph_trainer.cohort.outcome.base import Outcome
from prognograph_trainer.cohort.outcome.causes import levels_named
from prognograph_trainer.cohort.outcome.classes import Classes
from prognograph_trainer.cohort.outcome.incidence import Incidence
from prognograph_trainer.cohort.outcome.number import Number
from prognograph_trainer.cohort.outcome.reading import has_outcome, read_outcome
from prognograph_trainer.cohort.outcome.time_to_event import TimeToEvent

__all__ = [
    "Classes",
    "Incidence",
    "Number",
    "Outcome",
    "TimeToEvent",
    "has_outcome",
    "levels_named",
    "read_outcome",
]
