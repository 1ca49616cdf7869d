"""A treatment's column as arms, or as doses."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import NUMBER, Floats, Values, level_name
from prognograph_core.columns.events import control_among
from prognograph_core.columns.profile import private_quantile
from prognograph_core.columns.quantities import is_known_unit, quantity_of
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, OpenQuestion, OpenQuestionsError, quoted
from prognograph_trainer.cohort.column_types import in_order, level_counts, listed_levels
from prognograph_trainer.cohort.outcome import levels_named
from prognograph_trainer.effects.design import Design

_MAX_ARMS = 12
_MIN_DOSED = 50


class Treatment(NamedTuple):
    """`levels` has the control and then the main treatment. `values` are indices in it, or doses."""

    levels: tuple[str, ...]
    values: Floats
    is_dose: bool = False


def read_treatment(design: Design, cells: Values) -> Treatment:
    """Numbers are doses if there are more than would make arms, or if the user says so."""
    counts = level_counts(cells)
    name = design.treatment
    is_numeric = all(map(NUMBER.fullmatch, counts)) and name not in design.categorical
    if len(counts) > 2 and (name in design.numeric or (is_numeric and len(counts) > _MAX_ARMS)):
        doses = Column(name=name, kind="number").encode(cells)
        return Treatment(_compared_doses(design, np.sort(doses[~np.isnan(doses)])), doses, is_dose=True)
    levels = _arms(design, counts)
    return Treatment(levels, Column(name=name, kind="category", levels=levels).encode(cells))


def _compared_doses(design: Design, ordered: Floats) -> tuple[str, str]:
    """By default the quartiles, or further out if most patients have one dose."""
    what = f"the dose {quoted(design.treatment)}"
    if len(ordered) < _MIN_DOSED:
        raise InputError(f"{what} needs {_MIN_DOSED} patients, but has {len(ordered)}")
    if design.population != "all" or design.by or design.per_patient:
        raise InputError(
            f"{what} has one curve, for everyone: for subgroups, the treated or each patient, put it into "
            "bands"
        )
    ends = [
        [float(f"{private_quantile(ordered, q):.3g}") for q in (share, 1 - share)]
        for share in (0.25, 0.05, 0)
    ]
    doses = next((pair for pair in ends if pair[0] < pair[1]), ends[-1])
    low, high = np.quantile(ordered, [0.01, 0.99], method="nearest")
    for index, given in enumerate((design.control, design.treated)):
        if given is not None:
            if not (NUMBER.fullmatch(given.strip()) and low <= float(given) <= high):
                raise InputError(
                    f"next to nobody had {what} at {quoted(given)}: give `treated=` and `control=` numbers "
                    f"from about {private_quantile(ordered, 0.02):.3g} to "
                    f"{private_quantile(ordered, 0.98):.3g}"
                )
            doses[index] = float(given)
    if doses[0] == doses[1]:
        raise InputError("`treated=` and `control=` name the same dose")
    return level_name(doses[0]), level_name(doses[1])


def _arms(design: Design, counts: Counter[str]) -> tuple[str, ...]:
    levels = list(in_order(counts))
    what = f"the treatment {quoted(design.treatment)}"
    if not 2 <= len(levels) <= _MAX_ARMS:
        raise InputError(
            f"{what} has {len(levels):,} values, but needs 2 to {_MAX_ARMS}, or to be a dose in numbers alone"
        )
    levels.sort(key=lambda level: "" if NUMBER.fullmatch(level) else level.casefold())
    treated = design.treated and levels_named(what, [design.treated], counts)[0]
    others = [level for level in levels if level != treated]
    control = (
        levels_named(what, [design.control], counts)[0]
        if design.control
        else _control(design, others, counts)
    )
    if control == treated:
        raise InputError("`treated=` and `control=` name the same arm")
    levels.remove(control)
    treated = treated or levels[-1]
    return (control, treated, *(level for level in levels if level != treated))


def _control(design: Design, others: list[str], counts: Counter[str]) -> str:
    """Among the arms not named as the treatment. The lowest of some doses is one, but a code of 1 is not."""
    if control := others[0] if len(others) == 1 else control_among(others):
        return control
    doses = {found.value: arm for arm in others if (found := quantity_of(arm)) and is_known_unit(found.unit)}
    if len(doses) == len(others) and (min(doses) > 2 or any(dose % 1 for dose in doses)):
        return doses[min(doses)]
    options = "`treated=` or `control=`" if len(counts) == 2 else "`control=`"
    text = (
        f"say with {options} which arm of {quoted(design.treatment)} is which: it has {listed_levels(counts)}"
    )
    raise OpenQuestionsError(OpenQuestion(design.treatment, text, {"control": others[0]}))
