"""Another table, made ready for a model that was fitted before."""

from collections.abc import Sequence

import pandas as pd

from prognograph_core.columns.frames import column_array, frame_values
from prognograph_core.columns.missing_codes import codes_for, stored_declarations, without_codes
from prognograph_core.columns.redcap import carried_forward
from prognograph_core.columns.schema import Schema


def without_declared(frame: pd.DataFrame, schema: Schema, missing: Sequence[str]) -> pd.DataFrame:
    """What was declared in training has been settled for each column, and the schema reads it so."""
    names = {*map(str, frame.columns), *schema.input_names, *schema.unused, schema.outcome.name}
    declared = [item for item in stored_declarations(missing, names) if item not in schema.declared_missing]
    if not declared:
        return frame
    columns = {
        name: column_array(without_codes(values, codes_for(name, values, declared, names)))
        for name, values in frame_values(frame).items()
    }
    return pd.DataFrame(columns, frame.index)


def predictors_of(frame: pd.DataFrame, schema: Schema, missing: Sequence[str] = ()) -> pd.DataFrame:
    """Identifiers and other unread columns go no further."""
    frame = carried_forward(frame.rename(columns=str), schema.input_names)
    frame = without_declared(frame.loc[:, frame.columns.isin(schema.input_names)], schema, missing)
    if not frame.columns.isin(schema.sources).any():
        return frame
    columns = schema.split_table(frame_values(frame))
    return pd.DataFrame({name: column_array(values) for name, values in columns.items()}, frame.index)
