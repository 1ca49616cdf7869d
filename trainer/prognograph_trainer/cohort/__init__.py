"""From a table to typed columns and an outcome."""

from prognograph_core.study import Study
from prognograph_trainer.cohort.building import build_cohort
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.typed_table import ColumnChoices, TypedTable, type_table

__all__ = ["Cohort", "ColumnChoices", "Study", "TypedTable", "build_cohort", "type_table"]
