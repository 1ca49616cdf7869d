"""From a table to typed columns and an outcome."""

from prognograph_trainer.cohort.cohort import Cohort, ColumnChoices, build_cohort

__all__ = ["Cohort", "ColumnChoices", "build_cohort"]
