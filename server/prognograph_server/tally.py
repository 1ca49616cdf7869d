"""A histogram that moves only by many patients at once, so that no two scrapes differ by one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prognograph_core.columns.cells import MIN_PATIENTS, Floats
from prognograph_core.columns.profile import bin_counts

BLOCK_PATIENTS = 20
_MAX_HELD_REPEATS = 100
_RECENT_ROWS = 200


class Totals(NamedTuple):
    counts: tuple[int, ...]  # up to each edge, and then in all
    total: float = 0.0
    recent_mean: float | None = None


class Tally:
    """One thread adds at a time. Any may read `totals`, which is replaced whole."""

    def __init__(self, edges: Sequence[float]) -> None:
        self.edges = edges
        self.totals = Totals((0,) * (len(edges) + 1))
        self._held_values = self._held_predictions = np.empty(0)

    def add(self, predictions: Floats, values: Floats | None = None) -> None:
        """Count the rows' `values`, or else their predictions.

        Rows with the same prediction are taken for one patient, who was asked about again.
        """
        predictions = np.concatenate([self._held_predictions, predictions])
        if values is None:  # the sort that finds no index is many times quicker
            distinct, repeats = np.unique(predictions, return_counts=True)
            values = distinct
        else:
            distinct, first, repeats = np.unique(predictions, return_index=True, return_counts=True)
            values = np.concatenate([self._held_values, values])[first]
        if len(distinct) < BLOCK_PATIENTS:
            self._held_predictions, self._held_values = (
                np.repeat(own, repeats.clip(max=_MAX_HELD_REPEATS)) for own in (distinct, values)
            )
            return
        self._held_predictions = self._held_values = np.empty(0)
        # No patient counts for more than the fifth commonest, and so for more than a fifth of the block.
        most_repeats = np.partition(repeats, -MIN_PATIENTS)[-MIN_PATIENTS]
        self._publish(np.repeat(values, repeats.clip(max=most_repeats)))

    def _publish(self, block: Floats) -> None:
        counts, total, recent_mean = self.totals
        share = len(block) / max(min(counts[-1] + len(block), _RECENT_ROWS), len(block))
        self.totals = Totals(
            tuple((counts + bin_counts(self.edges, block)[:-1].cumsum()).tolist()),
            total + float(block.sum()),
            (1 - share) * (recent_mean or 0) + share * float(block.mean()),
        )
