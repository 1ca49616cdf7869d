"""What a model predicts, as a reader would put it."""

from prognograph_core.columns.cells import level_meaning
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_trainer.cohort.names import time_units_in

_UNIT_NAMES = {"h": "hours", "d": "days", "w": "weeks", "m": "months", "y": "years"}
_DAYS_A_YEAR = 365.25


def outcome_in_words(outcome: Column, study: Study, level: str | None = None) -> str:
    """With a `level`, that class of it.

    >>> died = Column(name="died", kind="category", levels=("0", "1"), label="Death")
    >>> outcome_in_words(died, Study(time="fu_days", horizon=1826, event=("yes",)))
    '“Death” within 5 years (1,826 days)'
    """
    values = study.event or ([level] if level else [])
    is_yes = all(level_meaning(value) == 1 for value in values) and len(outcome.levels) <= 2
    subject = f"“{outcome.title}{'' if is_yes else ' = ' + ' or '.join(values)}”"
    unit = time_unit(study)
    if not unit or study.entry or study.time_varying:
        return study.model_copy(update={"event": ()}).question(subject)
    horizon = study.horizons[0]
    span = _counted(horizon, unit)
    if (
        unit == "days"
        and (years := round(horizon / _DAYS_A_YEAR))
        and abs(horizon - years * _DAYS_A_YEAR) < 2
    ):
        span = f"{_counted(years, 'years')} ({span})"
    return f"{subject} within {span}"


def time_unit(study: Study) -> str:
    """That of follow-up, if the knowledge or the column's name gives it."""
    if study.in_days or not study.time:
        return "days" if study.time else ""
    units = time_units_in(study.time_unit or study.time)
    return _UNIT_NAMES[units.pop()] if len(units) == 1 else study.time_unit


def _counted(number: float, unit: str) -> str:
    return f"{number:,.10g} {unit.removesuffix('s') if number == 1 else unit}"
