"""From a table to typed columns and an outcome."""

from prognograph_trainer.cohort.cohort import Cohort, build_cohort
from prognograph_trainer.cohort.typed_table import ColumnChoices, TypedTable, type_table

__all__ = ["Cohort", "ColumnChoices", "TypedTable", "build_cohort", "type_table"]
