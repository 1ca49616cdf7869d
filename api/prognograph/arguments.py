"""From what a caller may pass to what the library takes."""

from collections.abc import Callable, Collection, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from prognograph_core.columns.frames import as_frame
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, listed
from prognograph_core.tables import TableFile
from prognograph_core.tables.layout import Reading

if TYPE_CHECKING:
    from prognograph_trainer.cohort import ColumnChoices
    from prognograph_trainer.discovery.knowledge import Knowledge

# A file, several files with the same columns, a frame of pandas or polars, or one dict or many.
type Table = Any
# One column or value, or several.
type Names = str | float | Iterable[str | float] | None


def frame_of(
    table: Table,
    reading: dict[str, Any],
    only: Collection[str] | None = None,
    also: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """The rows of `frames_of`, which must all have the same columns."""
    frames = frames_of(table, reading, only, also)
    (first_name, first), *others = frames.items()
    for name, frame in others:
        if differing := set(frame.columns) ^ set(first.columns):
            raise InputError(f"only one of {first_name} and {name} has {listed(sorted(map(str, differing)))}")
    return pd.concat(frames.values(), ignore_index=True) if others else first


def frames_of(
    table: Table,
    reading: dict[str, Any],
    only: Collection[str] | None = None,
    also: Callable[[str], bool] | None = None,
) -> dict[str, pd.DataFrame]:
    """Each under its name. Of a file, `only` those columns are read, and any others that `also` picks."""
    if unknown := reading.keys() - vars(Reading()).keys():
        raise TypeError(f"unexpected keyword argument {listed(sorted(unknown))}")
    settings = Reading(**reading)

    def read(path: Path) -> pd.DataFrame:
        file = TableFile(path, settings)
        return file.frame([*only, *filter(also, file.others(only))] if only and also else only)

    return {
        str(part) if is_path(part) else f"table {number}": read(part) if is_path(part) else as_frame(part)
        for number, part in enumerate(distinct_parts(table), 1)
    }


def distinct_parts(table: Table) -> Iterable[Any]:
    """A file that is named twice counts once."""
    is_several = isinstance(table, list | tuple) and table and not isinstance(table[0], Mapping | pd.Series)
    parts = table if is_several else [table]
    return {Path(part).expanduser().resolve() if is_path(part) else id(part): part for part in parts}.values()


def is_path(table: Table) -> bool:
    return isinstance(table, str | PathLike)


def names_of(given: Names) -> tuple[str, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return () if given is None else (str(given),)


def missing_in(reading: dict[str, Any]) -> tuple[str, ...]:
    """Taken out of the options for reading, as it applies to frames too."""
    return names_of(reading.pop("missing", None))


def answered(known: Knowledge, outcome: str | None, reading: dict[str, Any], **given: Any) -> dict[str, Any]:
    """The options, with lists as tuples and the knowledge's answers added. So too `reading`, in place."""
    if given.get("features") is not None and not names_of(given["features"]):
        raise InputError("`features=` is empty: name some columns, or leave it out to use them all")
    given["missing"] = missing_in(reading)
    reading |= known.completing(outcome, {name: reading.get(name) for name in vars(Reading())})
    lists = {
        name: names_of(value) for name, value in given.items() if isinstance(getattr(known, name), tuple)
    }
    return known.completing(outcome, given | lists)


def choices_of(options: Mapping[str, Any], known: Knowledge) -> ColumnChoices:
    from prognograph_trainer.cohort import ColumnChoices  # predicting does without the trainer

    lists = {
        name: options[name] for name in ("features", "ignore", "numeric", "categorical", "allow", "missing")
    }
    return ColumnChoices(**lists, labels=known.labels, units=known.units)


def study_of(options: Mapping[str, Any]) -> Study:
    fields = {
        name: value for name, value in options.items() if name in Study.model_fields and name != "horizon"
    }
    return Study.checked(options["horizon"], **fields)
