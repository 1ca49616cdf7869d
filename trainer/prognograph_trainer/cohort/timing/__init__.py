"""What names and values say of the order in which a table's columns took their values."""

from collections.abc import Sequence

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.schema import Column
from prognograph_core.timing.assumptions import Assumption, Stage
from prognograph_core.timing.exogenous import is_exogenous
from prognograph_trainer.cohort.timing.computed import computed_columns
from prognograph_trainer.cohort.timing.stages import named_parts, stage_of
from prognograph_trainer.cohort.timing.visits import marks_of
from prognograph_trainer.statistics.encoding import ColumnEncoder


def assumptions_of(columns: Sequence[Column], cells: Floats) -> dict[str, Assumption]:
    """cells: [rows, columns]. A column of which nothing can be told has no entry."""
    encoders = [ColumnEncoder(c, c.blank_unseen(values)) for c, values in zip(columns, cells.T, strict=True)]
    marks = marks_of([column.name for column in columns])
    stages = {}
    for encoder in encoders:
        column, coding = encoder.column, encoder.coding
        mark = marks[column.name]
        stages[column.name] = (
            Stage.EXOGENOUS
            if is_exogenous(column, coding)
            else mark.timed(stage_of(mark.stem, column, coding))
        )
    computed = computed_columns(encoders, cells, stages, marks)
    found = {}
    for name, stage in stages.items():
        visit = None if stage == Stage.EXOGENOUS else marks[name].visit
        if name in computed:
            found[name] = Assumption(parts=computed[name], is_computed=True)
        else:
            alongside = {other: mark.stem for other, mark in marks.items() if mark[1:] == marks[name][1:]}
            found[name] = Assumption(stage=stage, visit=visit, parts=named_parts(name, alongside, stages))
    return {name: assumption for name, assumption in found.items() if assumption != Assumption()}
