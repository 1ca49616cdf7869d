"""Who the patients are: by their outcome, and against those that a model was fitted on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.drift import Drift
from prognograph_core.columns.profile import Profile, private_quantile
from prognograph_core.columns.schema import Column
from prognograph_core.intervals import percent, rounded
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.report.breakdowns import MIN_SHOWN_PATIENTS
from prognograph_trainer.statistics.sampling import Mask, Rows, bands_of, count_patients, reading_order

_MAX_LEVELS_LISTED = 10
_LEVELS_COMPARED = 4


class Row(NamedTuple):
    name: str
    cells: list[str]


class TableOne(NamedTuple):
    groups: list[str]
    sections: list[list[Row]]  # one for each predictor


class Difference(NamedTuple):
    title: str
    then: str
    now: str
    drift: Drift


def table_one(cohort: Cohort) -> TableOne:
    patients = cohort.outcome.sample.patients
    groups = _groups(cohort)
    counts = Row("Patients" if patients is None else "Rows", [f"{rows.sum():,}" for rows in groups.values()])
    sections = [[*_rows(column, cells, [*groups.values()], patients)] for column, cells in cohort.predictors]
    return TableOne([*groups], [[counts], *sections])


def differences(cohort: Cohort, profiles: dict[str, Profile], drift: dict[str, Drift]) -> list[Difference]:
    """The largest first."""
    columns = {column.name: (column, cells) for column, cells in cohort.predictors}
    found = []
    for name, change in drift.items():
        column, cells = columns[name]
        then = profiles[name]
        order = np.argsort(-np.array(then.counts[: len(column.levels)]), kind="stable")[:_LEVELS_COMPARED]
        before, now = (_typical(column, profile, order) for profile in (then, Profile.of(column, cells)))
        found.append(Difference(column.title, before, now, change))
    return found


def _typical(column: Column, profile: Profile, levels: Rows) -> str:
    if (present := sum(profile.counts[:-1])) < MIN_SHOWN_PATIENTS:
        return "too few values"
    if column.kind == "number":
        return rounded(profile.median)
    shares = {column.levels[code]: code for code in reading_order(column.levels) if code in levels} or {
        "yes": 1
    }
    return "; ".join(f"{level}: {profile.counts[code] / present:.0%}" for level, code in shares.items())


def _groups(cohort: Cohort) -> dict[str, Mask]:
    """Everyone, and by outcome. A small group joins the next smallest, or subtraction would show it."""
    outcome = cohort.outcome
    everyone = outcome.sampling_weights > 0
    names = {"0": "No event", "1": "Event", "blank": "Lost earlier"} if cohort.study.derives_outcome else {}
    groups = {
        names.get(name, f"{outcome.column.title}: {name}"): rows & everyone
        for name, rows in bands_of(outcome.column, outcome.known_values)
        if np.any(rows & everyone)
    }
    while len(groups) > 1:
        sizes = {name: count_patients(rows, outcome.sample.patients) for name, rows in groups.items()}
        smallest, other = sorted(sizes, key=sizes.__getitem__)[:2]
        if sizes[smallest] >= MIN_SHOWN_PATIENTS:
            return {"All": everyone} | groups
        groups[f"{other}, or {smallest.lower()}"] = groups.pop(smallest) | groups.pop(other)
    return {"All": everyone}


def _rows(column: Column, cells: Floats, groups: list[Mask], patients: Rows | None) -> Iterator[Row]:
    present = ~np.isnan(cells)

    def counted(name: str, marked: Mask, among: Mask) -> Row:
        counts = [(int(np.sum(marked & rows)), int(np.sum(among & rows))) for rows in groups]
        written = [f"{part:,} ({percent(part / (whole or 1))})" for part, whole in counts]
        if min(count_patients(side & among, patients) for side in (marked, ~marked)) < MIN_PATIENTS:
            written[1:] = ["too few to split"] * len(written[1:])  # it would give a patient's outcome
        return Row(f"{column.title}: {name}", written)

    if column.kind == "number":
        yield Row(column.title, [_quartiles(cells, present & rows, patients) for rows in groups])
    elif column.kind == "boolean":
        yield counted("yes", cells == 1, present)
    else:
        counts = np.bincount(cells[present].astype(int), minlength=len(column.levels))[: len(column.levels)]
        listed = np.argsort(-counts, kind="stable")[:_MAX_LEVELS_LISTED]
        for code in filter(listed.__contains__, reading_order(column.levels)):
            yield counted(column.levels[code], cells == code, present)
        if np.any(others := present & ~np.isin(cells, listed)):
            yield counted("any other", others, present)
    if not present.all():
        yield counted("missing", ~present, np.ones_like(present))


def _quartiles(cells: Floats, rows: Mask, patients: Rows | None) -> str:
    if count_patients(rows, patients) < MIN_SHOWN_PATIENTS:
        return "too few values"
    ordered = np.sort(cells[rows])
    quartiles = np.array([private_quantile(ordered, quartile / 4) for quartile in (1, 2, 3)])
    low, middle, high = map(rounded, quartiles if np.any(ordered % 1) else quartiles.round())
    return f"{middle} [{low}, {high}]"
