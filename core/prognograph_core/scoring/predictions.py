"""The answer to a request for predictions, offline or from a server."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import listed, listed_rows
from prognograph_core.scoring.bands import BAND


class Explanation(NamedTuple):
    """An output is the baseline, which is that of a patient of whom nothing is known, plus its row's sum."""

    baseline: float
    contributions: pd.DataFrame  # a column for each predictor


@dataclass(frozen=True)
class Predictions:
    """`values` is [rows, columns]: each `p_<class>` or the `prediction`, then `spread`, `low` and `high`.
    Of more than two classes, each has a `low_<class>` and a `high_<class>`.
    A model with thresholds adds `band`: how many of them the risk reaches.
    Any horizons add `risk_<horizon>`, `risk_<horizon>_<ending>` for each competing ending, and the event's
    `low_<horizon>` and `high_<horizon>`.

    `unseen_levels` maps a category to the rows, counted from 0, whose level the model has not learnt.
    `out_of_range` does the same for numbers far outside the training range, and `blank` for cells that
    are blank where training gives no reason to expect it.
    `explanations` has one for each `p_<class>` or `prediction`, if contributions were asked for.
    `question` says what is predicted, and by when.
    """

    model: str
    version: str
    columns: tuple[str, ...]
    values: Floats
    unseen_levels: dict[str, list[int]]
    index: pd.Index | None = None
    out_of_range: dict[str, list[int]] = field(default_factory=dict)
    explanations: dict[str, Explanation] = field(default_factory=dict)
    question: str = ""
    blank: dict[str, list[int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, column: str) -> Floats:
        if column not in self.columns:
            raise KeyError(f"{column!r} is not one of {self.columns}")
        return self.values[:, self.columns.index(column)]

    def warnings(self) -> list[str]:
        return flag_warnings(self.unseen_levels, self.out_of_range, self.blank)

    def to_frame(self) -> pd.DataFrame:
        """The values, and any contributions as `OUTPUT from COLUMN`, under the scored DataFrame's index."""
        frame = pd.DataFrame(self.values, index=self.index, columns=self.columns)
        if BAND in self.columns:
            frame[BAND] = frame[BAND].astype(int)
        parts = [
            part.contributions.add_prefix(f"{output} from ") for output, part in self.explanations.items()
        ]
        return pd.concat([frame, *parts], axis=1) if parts else frame


def flag_warnings(
    unseen_levels: dict[str, list[int]], out_of_range: dict[str, list[int]], blank: dict[str, list[int]]
) -> list[str]:
    """A line for each flagged column, or for those blank in the same rows, with rows counted from 1."""
    problems = {
        "a level unseen or rare in training, read as missing": unseen_levels,
        "a value far outside the training range": out_of_range,
    }
    lines = [
        f"{column!r} has {problem}: {listed_rows(rows)}"
        for problem, flagged in problems.items()
        for column, rows in flagged.items()
    ]
    columns_by_rows = defaultdict(list)
    for column, rows in blank.items():
        columns_by_rows[listed_rows(rows)].append(column)
    return lines + [
        f"{listed(columns)} {'is' if len(columns) == 1 else 'are'} blank, so the prediction rests on less "
        f"than usual: {rows}"
        for rows, columns in columns_by_rows.items()
    ]
