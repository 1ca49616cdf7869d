"""Keep identifiers, and whatever else a model does not read, off the wire."""

from collections.abc import Collection, Iterable

import pandas as pd

from prognograph_client.errors import InvalidInputError
from prognograph_client.requests import Row
from prognograph_core.columns.schema import Schema
from prognograph_core.errors import InputError, unknown_name


class ModelColumns:
    def __init__(self, schema: Schema, of_shadow: Iterable[str]) -> None:
        self._schema = schema
        self._unread = frozenset([schema.outcome.name, *schema.unused])
        self._known = self._unread.union(schema.input_names)
        self._sent = frozenset([*schema.input_names, *self._unread.intersection(of_shadow)])

    def has_names_of(self, other: ModelColumns) -> bool:
        return (self._sent, self._known) == (other._sent, other._known)

    def of_row(self, row: Row | pd.Series) -> Row:
        cells = {str(name): cell for name, cell in row.items()}
        self._check(cells)
        return {name: cell for name, cell in cells.items() if name in self._sent}

    def of_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        if frame.columns.empty and len(frame) == 0:
            return pd.DataFrame(columns=list(self._schema.predictor_names), dtype=float)
        names = [*map(str, frame.columns)]
        self._check(names)
        return frame.loc[:, [name in self._sent for name in names]]

    def of_record(self, patient: Row) -> Row:
        """For what-if, which may read the outcome, and takes any column that is absent for a blank."""
        for name in map(str, patient):
            if name not in self._known:
                raise InvalidInputError(unknown_name("column", name, self._schema.node_names))
        return {name: cell for name, cell in patient.items() if name not in self._schema.unused}

    def _check(self, names: Collection[str]) -> None:
        """A column that the model has never heard of is refused here, as the server would refuse it."""
        if not self._known.issuperset(names):
            try:
                self._schema.check_names(self._schema.split_row(dict.fromkeys(names)))
            except InputError as error:
                raise InvalidInputError(str(error)) from None
