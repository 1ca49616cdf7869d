"""The answer to a request for predictions, offline or from a server."""

from dataclasses import dataclass

import pandas as pd

from prognograph_core.cells import Floats


@dataclass(frozen=True)
class Predictions:
    """`values` is [rows, columns]: `p_<class>` and `spread`, or `prediction`, `spread`, `low` and `high`.

    `unseen_levels` maps a category to the rows, counted from 0, whose level the model has not learnt.
    """

    model: str
    version: str
    columns: tuple[str, ...]
    values: Floats
    unseen_levels: dict[str, list[int]]
    index: pd.Index | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, column: str) -> Floats:
        if column not in self.columns:
            raise KeyError(f"{column!r} is not one of {self.columns}")
        return self.values[:, self.columns.index(column)]

    def to_frame(self) -> pd.DataFrame:
        """The values, under the index of the DataFrame that was scored if there was one."""
        return pd.DataFrame(self.values, index=self.index, columns=self.columns)
