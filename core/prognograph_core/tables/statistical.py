"""The files of SAS, Stata and SPSS. Their declared missing codes are read as missing."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from prognograph_core.columns.cells import level_name, means_unknown
from prognograph_core.errors import InputError
from prognograph_core.tables.layout import MAX_CELLS, MAX_ROWS, Reading, check_table_size

_READERS: dict[str, Any] = {
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
}
_DURATION = re.compile(r"([DM]?TIME|HHMM|HOUR|MMSS)[\d.]*", re.I)
_SECONDS_A_DAY = 86_400


def read_statistical(path: Path, reading: Reading) -> pa.Table:
    read = _READERS[path.suffix.lower()]
    # The library knows an encoding only by its standard name.
    options = {"encoding": reading.encoding and codecs.lookup(reading.encoding).name, "output_format": "dict"}
    try:
        _, about = read(path, metadataonly=True, **options)
        check_table_size(about.number_rows or 0, about.number_columns, path.stat().st_size)
        # A transport file does not say how long it is.
        most = min(MAX_ROWS, MAX_CELLS // max(about.number_columns, 1))
        columns, about = read(path, row_limit=most + 1, **options)
        # The library would read these as times of day, and so 25 hours as 1.
        if durations := [
            name for name, kind in about.original_variable_types.items() if _DURATION.fullmatch(kind or "")
        ]:
            seconds, _ = read(
                path, row_limit=most + 1, usecols=durations, disable_datetime_conversion=True, **options
            )
            columns |= {name: np.array(seconds[name], float) / _SECONDS_A_DAY for name in durations}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        is_encoding = isinstance(error, UnicodeError) or re.search("encoding|character set", str(error))
        hint = ": pass its `encoding=`, such as windows-1252" if is_encoding else ""
        raise InputError(f"it cannot be read as {path.suffix}{hint}") from None
    labels = {} if reading.codes else about.variable_value_labels
    table = pa.table(
        {
            name: _labelled(pa.array(cells, from_pandas=True), labels.get(name))
            for name, cells in columns.items()
        }
    )
    check_table_size(*table.shape)
    return table


def _labelled(cells: pa.Array, labels: Mapping[object, str] | None) -> pa.Array:
    """Codes become their labels. A measurement stays one, less any values labelled as no answer."""
    if not labels or not cells.drop_null():
        return cells
    coded = cells.dictionary_encode()
    values = coded.dictionary.to_pylist()
    blanks = {value for value, label in labels.items() if means_unknown(label, among_measurements=True)}
    answers = [value for value in values if value not in blanks]
    if 2 * sum(value in labels for value in answers) > len(answers):
        return pa.array([labels.get(value) or level_name(value) for value in values]).take(coded.indices)
    return pa.array([None if value in blanks else value for value in values], cells.type).take(coded.indices)
