"""From a table to columns with roles and types, and an outcome."""

from prognograph_core.columns.study import Study
from prognograph_trainer.cohort.building import build_cohort
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.preparation import type_table
from prognograph_trainer.cohort.roles import ColumnChoices, Role
from prognograph_trainer.cohort.typed_table import TypedTable

__all__ = ["Cohort", "ColumnChoices", "Role", "Study", "TypedTable", "build_cohort", "type_table"]
