"""REDCap's exports: the columns that it adds, and a row for each of a record's events."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prognograph_core.columns.cells import level_key
from prognograph_core.columns.frames import without_unknowns

_EVENT = re.compile(r"(?i:redcap_(event_name|repeat_instrument))|Event Name|Repeat Instrument")
_ADDED = re.compile(r"(redcap_)?(repeat[_ ]instance|survey[_ ]identifier)|survey timestamp", re.I)
_RECORD = re.compile(r"(record|study|subject|participant|patient)[_ ]?id", re.I)
_ARM = re.compile(r"_arm_\d+$| \(Arm \d+.*\)$")
_FORM_STATUS = re.compile(r".*_complete|Complete\?( \[column \d+\])?")
_STATUSES = ({"0", "1", "2"}, {"incomplete", "unverified", "complete"})


class Events(NamedTuple):
    """Each row's record and event, as codes from 0. Most records start with the `first` event."""

    record_column: str
    records: NDArray[np.intp]
    events: NDArray[np.intp]
    first: int


def layout_columns(names: Sequence[str]) -> list[str]:
    """The record's, which REDCap puts first, and then those of the event. None if it has no events."""
    marks = [name for name in names if _EVENT.fullmatch(name)]
    record = next(filter(_RECORD.fullmatch, names), names[0]) if marks else None
    return [record, *marks] if record and record not in marks else []


def is_bookkeeping(name: str, cells: pd.Series) -> bool:
    if _ADDED.fullmatch(name) or _EVENT.fullmatch(name):
        return True
    if not _FORM_STATUS.fullmatch(name):
        return False
    keys = {level_key(cell) for cell in cells.dropna().unique().tolist()} - {""}
    # A column of 0 and 1 may say that a treatment was completed.
    return keys <= _STATUSES[1] or (keys <= _STATUSES[0] and "2" in keys)


def events_of(frame: pd.DataFrame) -> Events | None:
    """If the table has several rows for a record."""
    layout = layout_columns([str(name) for name in frame.columns])
    if not layout or not frame.columns.is_unique:
        return None
    record, *marks = layout
    records = pd.factorize(frame[record].to_numpy())[0]
    if records.min(initial=0) < 0 or len(np.unique(records)) == len(records):
        return None
    parts = {name: frame[name].astype(str).fillna("").str.replace(_ARM, "", regex=True) for name in marks}
    events = pd.DataFrame(parts).groupby(marks, sort=False).ngroup().to_numpy().astype(np.intp)
    starts = events[np.unique(records, return_index=True)[1]]
    return Events(record, records, events, int(np.bincount(starts).argmax()))


def carried_forward(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """In those columns, an event's row takes what it lacks from the same record's earlier rows."""
    if (layout := events_of(frame)) is None:
        return frame
    cells = without_unknowns(frame[[name for name in frame.columns if name in names]])
    return frame.assign(
        **{str(name): filled for name, filled in cells.groupby(layout.records).ffill().items()}
    )
