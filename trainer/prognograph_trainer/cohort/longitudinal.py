"""A REDCap export with a row for each event, as a row for each patient."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import level_meaning
from prognograph_core.columns.frames import without_unknowns
from prognograph_core.columns.redcap import carried_forward, events_of
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort.roles import Role
from prognograph_trainer.statistics.sampling import Mask


class Folded(NamedTuple):
    """The frame keeps its length, so that errors and outputs count rows as the file does."""

    frame: pd.DataFrame
    spare: Mask  # the rows that are now empty
    later: tuple[str, ...] = ()  # the columns that are left out
    notes: tuple[str, ...] = ()


def folded(frame: pd.DataFrame, roles: Mapping[str, Role], named: Collection[str]) -> Folded:
    """Predictors come from the first event, unless they are `named`. The outcome is the last recorded."""
    layout = events_of(frame)
    as_it_is = Folded(frame, np.zeros(len(frame), bool))
    if layout is None:
        return as_it_is
    frame = frame.reset_index(drop=True)
    cells = without_unknowns(frame)
    at_first = layout.events == layout.first
    outcome = next((name for name, role in roles.items() if role == Role.OUTCOME), None)
    undone = _undone(cells[outcome], layout.records) if outcome else pd.Index([])
    is_lasting = undone is not None and undone.empty
    is_at_each_event = (
        outcome and cells[outcome][at_first].nunique() > 1 and cells[outcome][~at_first].notna().any()
    )
    if is_at_each_event and not is_lasting:
        predictors = [name for name, role in roles.items() if role == Role.PREDICTOR]
        note = "Each event has its own outcome, and is a row. Its blanks are filled from earlier events."
        return as_it_is._replace(frame=carried_forward(frame, predictors), notes=(note,))
    if undone is not None and not undone.empty:
        raise InputError(
            f"the outcome {quoted(str(outcome))} goes from yes to no within a record, in row "
            f"{undone[0] + 1}, "
            "so it is unclear which event's is meant: export only the first event and that one"
        )
    by_record = cells.groupby(layout.records)
    columns = cells[at_first].groupby(layout.records[at_first]).first().reindex(range(by_record.ngroups))
    later = []
    for name, role in roles.items():
        if role in (Role.OUTCOME, Role.FOLLOW_UP):
            columns[name] = by_record[name].last()
        elif name == layout.record_column or columns[name].isna().all():
            columns[name] = by_record[name].first()
            if (
                role == Role.PREDICTOR
                and name not in (*named, layout.record_column)
                and cells[name].notna().any()
            ):
                later.append(name)
    rows = np.unique(layout.records, return_index=True)[1]
    note = (
        f"The {len(frame):,} rows are the events of {len(rows):,} records. Predictors are those of the first "
        "event, and the outcome is the last that was recorded."
    )
    return Folded(columns.set_axis(rows).reindex(frame.index), ~frame.index.isin(rows), tuple(later), (note,))


def _undone(cells: pd.Series, records: np.ndarray) -> pd.Index | None:
    """The rows that say no after the same record's yes. None for an outcome that is not yes or no."""
    meanings = cells.dropna().map(level_meaning)
    if not meanings.isin([0, 1]).all():
        return None
    had_event = (meanings == 1).groupby(records[meanings.index]).cummax()
    return meanings.index[had_event & (meanings == 0)]
