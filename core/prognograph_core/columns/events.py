"""Which of two levels any clinician would take for the event, or for the treatment."""

import re
from collections.abc import Sequence

from prognograph_core.columns.cells import BOOLEAN_KEYS, level_key
from prognograph_core.columns.quantities import quantity_of

_NUMBERED = re.compile(r"^\d\s*[:=,.-]\s*(?=[a-z])")  # as in 1:DECEASED
_OPPOSITES = [
    (re.compile(without), re.compile(event))
    for without, event in (
        (
            r"alive|living|lived|survived|survivor|survival|discharged( alive| home)?|censored",
            r"dead|died|deaths?|deceased|expired|non[ -]?survivor",
        ),
        (
            r"censored|(disease|event|progression|relapse|recurrence)[ _-]?free|remission",
            r"event|(recur|relaps|progress)[a-z/ ]*",
        ),
        (r"neg(ative)?", r"pos(itive)?"),
        (r"absent", r"present"),
        (r"benign", r"malignant"),
        (r"normal", r"abnormal"),
        (r"controls?|healthy", r"cases?|diseased?"),
    )
]
_CONTROL = re.compile(
    r"(controls?|ctrl?|placebo|sham|vehicle|comparator|reference|obs|observation)( arm| group)?"
    r"|none|nil|absent|un(treated|exposed|vaccinated)|soc|tau|(no|not|non)[ _-].*"
    r"|(usual|standard( of)?|routine|conventional)( care| treatment| therapy)?"
)
_TREATED = re.compile(r"(treated|treatment|active|intervention|experimental|exposed|drug)( arm| group)?")


def event_among(levels: Sequence[str]) -> str | None:
    """Of two levels that say in words which is the event. Yes and no leave that to the column's name.

    >>> event_among(["0:LIVING", "1:DECEASED"]), event_among(["ckd", "notckd"]), event_among(["1", "2"])
    ('1:DECEASED', 'ckd', None)
    """
    if len(levels) != 2:
        return None
    for event, other in (levels, levels[::-1]):
        first, second = (_NUMBERED.sub("", level_key(level)) for level in (other, event))
        if any(without.fullmatch(first) and had.fullmatch(second) for without, had in _OPPOSITES):
            return event
        if re.fullmatch(rf"(no|not|non|did not)[ _-]?{re.escape(second)}", first):
            return other if _OPPOSITES[0][0].fullmatch(second) else event
    return None


def control_among(arms: Sequence[str]) -> str | None:
    """By its name or its dose of 0, or as the one beside an arm that is called the treatment."""
    keys = {_NUMBERED.sub("", level_key(arm)): arm for arm in arms}
    for key, arm in keys.items():
        dose = quantity_of(key)
        if BOOLEAN_KEYS.get(key) == 0 or _CONTROL.fullmatch(key) or (dose and dose.value == 0):
            return arm
    others = [arm for key, arm in keys.items() if not _TREATED.fullmatch(key)]
    return others[0] if len(arms) == 2 and len(others) == 1 else None
