"""What `describe` shows: each column as training would read it, and what is still open."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import unknowns_of
from prognograph_core.columns.frames import column_values
from prognograph_core.columns.schema import Column
from prognograph_core.columns.study import Study
from prognograph_core.timing.assumptions import Assumption
from prognograph_trainer.cohort import Cohort, ColumnChoices, Role, TypedTable
from prognograph_trainer.cohort.building import draft_cohort
from prognograph_trainer.cohort.preparation import draft_table
from prognograph_trainer.discovery.knowledge import Knowledge

_LEVELS_SHOWN = 4
_PRIVATE = (Role.IDENTIFIER, Role.GROUP, Role.DATE)


def description_of(
    frame: pd.DataFrame, outcome: str | None, choices: ColumnChoices, study: Study, known: Knowledge
) -> tuple[pd.DataFrame, dict[str, Assumption]]:
    """With the assumptions that stay in force."""
    found, questions = (
        draft_cohort(frame, outcome, choices, study) if outcome else draft_table(frame, choices)
    )
    # With no likely answer to some question, the other columns can still be shown.
    table = found.predictors if isinstance(found, Cohort) else found
    if table is None:
        names = {str(name) for name in frame.columns}
        skipped = tuple(
            name for name in (outcome, *(question.column for question in questions)) if name in names
        )
        lenient = replace(choices, features=(), ignore=tuple(map(str, skipped)), asks=False)
        table = draft_table(frame, lenient).result or TypedTable((), np.empty((0, 0)))
    described = found or table
    assumed = known.with_parts(table.parts).assumed(described.assumptions)
    summary = described.summary(assumed)
    ranges = {column.name: _range(column, cells) for column, cells in table}
    for name, cells in frame.rename(columns=str).items():
        if name in summary.index and name not in ranges and all(map(pd.api.types.is_scalar, cells.head())):
            summary.loc[str(name), "missing"] = unknowns_of(column_values(cells)).mean()
            if pd.api.types.is_any_real_numeric_dtype(cells) and table.roles[str(name)] not in _PRIVATE:
                ranges[str(name)] = _range(
                    Column(name="", kind="number"), cells.to_numpy(float, na_value=np.nan)
                )
    if isinstance(found, Cohort):
        ranges[found.outcome.column.name] = _range(found.outcome.column, found.outcome.values)
    summary.insert(1, "range", [ranges.get(name, "") for name in summary.index])
    summary["question"] = ["; ".join(q.text for q in questions if q.column == name) for name in summary.index]
    summary.attrs = {"questions": questions, "notes": found.notes if isinstance(found, Cohort) else ()}
    return summary, assumed


def _range(column: Column, cells: np.ndarray) -> str:
    present = cells[~np.isnan(cells)]
    if column.levels:
        return ", ".join(column.levels[:_LEVELS_SHOWN]) + (
            ", …" if len(column.levels) > _LEVELS_SHOWN else ""
        )
    if column.kind == "boolean" or not len(present):
        return "no, yes" if len(present) else ""
    return f"{present.min():.6g} to {present.max():.6g} {column.unit}".strip()
