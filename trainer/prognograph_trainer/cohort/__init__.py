"""From a table to typed columns and an outcome."""

from typing import TYPE_CHECKING, Any

from prognograph_core.columns.study import Study
from prognograph_trainer.cohort.cohort import Cohort
from prognograph_trainer.cohort.typed_table import ColumnChoices, TypedTable, type_table

if TYPE_CHECKING:
    from prognograph_trainer.cohort.building import build_cohort

__all__ = ["Cohort", "ColumnChoices", "Study", "TypedTable", "build_cohort", "type_table"]


def __getattr__(name: str) -> Any:
    # On first use, so that a table with no outcome does not wait half a second for SciPy's statistics.
    if name == "build_cohort":
        from prognograph_trainer.cohort.building import build_cohort

        return build_cohort
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
