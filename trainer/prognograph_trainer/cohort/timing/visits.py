"""The marks of time in names: baseline, pre and post, day 3, V2, 6m, 2019."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from prognograph_core.timing.assumptions import Stage, Visit
from prognograph_core.timing.words import any_word, words_of
from prognograph_trainer.cohort.timing.stages import CHANGE, FORECAST

_DAYS = {
    "minutes?|mins?": 1 / 1440,
    "hours?|hrs?|h": 1 / 24,
    "days?|pod|d": 1,
    "weeks?|wks?|w": 7,
    "months?|mos?|mths?|m": 30.4375,
    "years?|yrs?|y": 365.25,
}
_UNIT = "|".join(_DAYS)
_ELAPSED = (
    re.compile(rf"\b(?P<unit>(?!min|(?:day|week|month|year|hour|yr|hr)s)(?:{_UNIT})) (?P<count>\d{{1,3}})\b"),
    re.compile(rf"\b(?P<count>\d{{1,3}}) (?!min\w* walk)(?P<unit>{_UNIT})\b"),
)
_NUMBERED = re.compile(
    r"\b(?P<unit>visit|vis|wave|cycle|round|exam|attempt|session|time ?point|time|tp|fu|v|t)"
    r" (?P<count>\d{1,2})\b"
)
_YEAR = re.compile(r"\b(?P<count>(?:19|20)\d\d)\b|(?<=[a-z]{2} )(?P<short>[6-9]\d)$")
_EVENT = "(?:op|operative|surgery|treatment|tx|rx|trt|test|intervention|dose|procedure|transplant)"
_BASELINE = any_word(f"""
    base_line bl base(?!_(?:excess|deficit)) pre_{_EVENT} before(?:_{_EVENT})? initial screening entry enrol~
    (?:on|at)_(?:admission|diagnosis|presentation|arrival) admission(?!_(?:type|source)) admit adm triage
    pre(?!_(?:eclamp|diab|term|alb|meno|exist|preg|matur|hosp|morbid))
""")
_AFTERWARDS = any_word(f"""
    post_{_EVENT} after(?:_{_EVENT})? follow_up fu final end_of_(?:study|treatment) eos eot (?:at_)?discharge
    post(?!_(?:meno|code|prandial|bronch|wall|mi))
""")
# A span that is looked back over, or a name in which these letters and digits mean something else.
_NO_TIME = any_word(r"""
    last past prior previous preceding within per ago history hx pack vit vitamin ecg ekg lead st qrs
    wave_amp~ mri weighted free stage
""")
_FIRST_DAY = 1


class Mark(NamedTuple):
    """`stem` is the rest of the name, and `stage` is what the mark alone implies."""

    stem: str
    stage: Stage = Stage.UNKNOWN
    visit: Visit | None = None

    def timed(self, stage: Stage) -> Stage:
        """The stage of a column with this mark, whose stem alone would have `stage`."""
        if self.stage == Stage.UNKNOWN or stage in (Stage.PAST, Stage.DEATH, Stage.ENDING):
            return stage
        if self.stage == Stage.BASELINE:
            if stage in (Stage.EARLY_LIFE, Stage.BACKGROUND, Stage.TREATMENT):
                return stage
            return Stage.BASELINE if stage in (Stage.MEASUREMENT, Stage.BASELINE) else Stage.UP_TO_BASELINE
        return self.stage


class _Found(NamedTuple):
    mark: Mark
    is_plain: bool  # or else it needs others like it, as T4 and D3 are mostly no times


def marks_of(names: Sequence[str]) -> dict[str, Mark]:
    words = {name: words_of(name) for name in names}
    found = {name: next(_found_in(words[name]), _Found(Mark(words[name]), True)) for name in names}
    by_stem, by_visit = defaultdict(set), defaultdict(set)
    for mark, _ in found.values():
        by_stem[mark.stem].add(mark)
        by_visit[mark.visit].add(mark.stem)

    def is_time(name: str, mark: Mark) -> bool:
        # In "SpO2 min" and "PaO2 min" the 2 is no time, though they share it.
        is_shared = len(by_visit[mark.visit]) > 1 and not re.search(r"\d min\b", words[name])
        return len(mark.stem) > 1 and (len(by_stem[mark.stem]) > 1 or is_shared)

    marks = {
        name: mark if is_plain or is_time(name, mark) else Mark(words[name])
        for name, (mark, is_plain) in found.items()
    }
    visits = [mark.visit for mark in marks.values() if mark.visit]
    return {name: _placed(mark, visits) for name, mark in marks.items()}


def _found_in(words: str) -> Iterator[_Found]:
    """The surest first."""

    def stem(match: re.Match[str]) -> str:
        rest = _AFTERWARDS.sub("", words[: match.start()] + words[match.end() :])
        return " ".join(word for word in rest.split() if word != "at")

    def timed(match: re.Match[str], clock: Literal["day", "visit", "year"], time: float) -> Mark:
        return Mark(stem(match), visit=Visit(clock=clock, time=time))

    if _NO_TIME.search(words) or FORECAST.search(words):
        return
    for pattern in _ELAPSED:
        if (match := pattern.search(words)) and not re.search(r"\b(pre|before)\b", words):
            days = next(days for unit, days in _DAYS.items() if re.fullmatch(unit, match["unit"]))
            is_plain = len(match["unit"]) > 1 and days >= 1
            is_distance = re.search("walk|gait|distance|speed", words)
            is_months = match["unit"] == "m" and pattern is _ELAPSED[1] and stem(match) and not is_distance
            yield _Found(timed(match, "day", days * int(match["count"])), is_plain or bool(is_months))
    if match := _NUMBERED.search(words):
        yield _Found(
            timed(match, "visit", int(match["count"])), len(match["unit"]) > 1 and match["unit"] != "time"
        )
    if (match := _YEAR.search(words)) and not re.search(r"\d", stem(match)):
        yield _Found(timed(match, "year", int(match["count"] or f"19{match['short']}")), is_plain=False)
    if match := _AFTERWARDS.search(words):
        yield _Found(Mark(stem(match) or words, Stage.FOLLOW_UP), is_plain=not re.search("time|days", words))
    if (match := _BASELINE.search(words)) and stem(match) and not CHANGE.search(words):
        yield _Found(Mark(stem(match), Stage.BASELINE), is_plain=True)


def _placed(mark: Mark, visits: Sequence[Visit]) -> Mark:
    """A visit's stage depends on whether it can be the first."""
    if not mark.visit:
        return mark
    clock, time = mark.visit.clock, mark.visit.time
    is_first = time == min(visit.time for visit in visits if visit.clock == clock)
    if clock == "year":
        stage = Stage.UNKNOWN if is_first else Stage.LATER_WAVE
    elif time == 0:
        stage = Stage.BASELINE
    elif is_first and time <= _FIRST_DAY:
        # The first visit is baseline in some studies, and follows it in others.
        stage = Stage.MEASUREMENT
    else:
        stage = Stage.FOLLOW_UP
    return mark._replace(stage=stage)
