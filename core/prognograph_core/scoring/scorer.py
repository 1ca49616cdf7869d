"""A bundle, ready to answer with predictions, flags and contributions. The server shares it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import RARELY_BLANK
from prognograph_core.scoring.bands import BAND
from prognograph_core.scoring.horizons import MAX_RISKS, Horizons, intervals_at, risks_at
from prognograph_core.scoring.runner import Runner

# Orders in which the inputs become known. Each comes with its reverse, which makes pairs of inputs exact.
ORDERS = 8
_ROWS_AT_ONCE = 4096


class Contributions(NamedTuple):
    """A row's values add up to its prediction less the baseline. A missing input's is 0."""

    baseline: Floats  # [outputs]
    values: Floats  # [rows, outputs, predictors]


def contributions(run: Callable[[Floats], Floats], inputs: Floats, outputs: int) -> Contributions:
    """Shapley values for the first `outputs` of `run`, starting from a patient of whom nothing is known.

    The orders are fixed, so a patient always gets the same answer.
    """
    columns = inputs.shape[1]
    positions = np.random.default_rng(0).permuted(np.tile(np.arange(columns), (ORDERS // 2, 1)), axis=1)
    # [orders, predictors] when each becomes known
    positions = np.concatenate([positions, columns - 1 - positions])
    known = positions[:, None, :] <= np.arange(columns)[:, None]  # [orders, steps, predictors]
    baseline = run(np.full((1, columns), np.nan))[0, :outputs]
    values = np.empty((len(inputs), outputs, columns))
    at_once = max(_ROWS_AT_ONCE // (ORDERS * columns), 1)
    for first in range(0, len(inputs), at_once):
        rows = inputs[first : first + at_once]
        partial = np.where(known, rows[:, None, None], np.nan)
        path = run(partial.reshape(-1, columns))[:, :outputs].reshape(*partial.shape[:3], outputs)
        gains = np.diff(path - baseline, axis=2, prepend=0)
        shares = np.take_along_axis(gains, positions[None, :, :, None], axis=2).mean(axis=1)
        values[first : first + at_once] = (shares * ~np.isnan(rows)[:, :, None]).transpose(0, 2, 1)
    return Contributions(baseline, values)


class Flags(NamedTuple):
    """For each column that has any, the rows counted from 0."""

    unseen_levels: dict[str, list[int]]
    out_of_range: dict[str, list[int]]
    blank: dict[str, list[int]]


class Scorer:
    def __init__(self, bundle: Bundle, device: Literal["cpu", "cuda"] = "cpu") -> None:
        self.manifest = bundle.manifest
        self.graph = bundle.graph
        self.question = bundle.manifest.question
        self.schema = bundle.manifest.columns
        self.run = Runner(bundle.onnx_model, device).run
        self.explained_outputs = self.schema.outputs.predictions
        self._thresholds = np.array(self.manifest.thresholds)
        self.output_names = self.schema.output_names + ((BAND,) if self.manifest.thresholds else ())
        # An unseen level has the code after the last, so one range check finds both kinds of flag.
        self._low, self._high = np.full((2, len(self.schema.predictors)), np.nan)
        for index, column in enumerate(self.schema.predictors):
            if column.levels:
                self._high[index] = len(column.levels) - 1
            elif profile := self.manifest.profiles.get(column.name):
                self._low[index], self._high[index] = np.array([profile.low, profile.high], np.float64)
        profiles = self.manifest.profiles
        self._blank_shares = np.array(
            [profiles[name].missing_share if name in profiles else 0 for name in self.schema.predictor_names]
        )
        columns = len(self._blank_shares)
        self._most_blanks = min(max(columns / 2, 2 * self._blank_shares.sum()), columns - 1)

    def flagged(self, inputs: Floats) -> NDArray[np.bool_]:
        """[rows, predictors]"""
        return np.asarray((inputs < self._low) | (inputs > self._high) | self._unusual_blanks(inputs))

    def flags(self, inputs: Floats) -> Flags:
        flags = Flags({}, {}, {})
        if np.count_nonzero(strange := (inputs < self._low) | (inputs > self._high)):
            for index in np.flatnonzero(strange.any(axis=0)):
                column = self.schema.predictors[index]
                kind = flags.unseen_levels if column.levels else flags.out_of_range
                kind[column.name] = np.flatnonzero(strange[:, index]).tolist()
        if np.count_nonzero(blanks := self._unusual_blanks(inputs)):
            for index in np.flatnonzero(blanks.any(axis=0)):
                flags.blank[self.schema.predictor_names[index]] = np.flatnonzero(blanks[:, index]).tolist()
        return flags

    def _unusual_blanks(self, inputs: Floats) -> NDArray[np.bool_]:
        """In a column that training seldom lacked, or that is wholly blank, or in a row that mostly is."""
        blanks = np.isnan(inputs)
        if not np.count_nonzero(blanks):
            return blanks
        columns = self._blank_shares ** np.where(blanks.all(axis=0), len(inputs), 1) < RARELY_BLANK
        return np.asarray(blanks & (columns | (blanks.sum(axis=1, keepdims=True) > self._most_blanks)))

    def named(
        self, outputs: Floats, horizons: Horizons, most_risks: int = MAX_RISKS
    ) -> tuple[tuple[str, ...], Floats]:
        """From what `run` gives: the schema's outputs, any band, and any horizons' risks and intervals."""
        values = outputs[:, : len(self.schema.output_names)]
        if len(self._thresholds):
            bands = self._thresholds.searchsorted(outputs[:, self.schema.outputs.main], "right")
            values = np.column_stack([values, bands])
        if not horizons:
            return self.output_names, values
        risks = risks_at(self.manifest, outputs, horizons, most_risks)
        ends = intervals_at(self.manifest, outputs, horizons, risks)
        return self.output_names + risks.names + ends.names, np.hstack([values, risks.values, ends.values])

    def explain(self, inputs: Floats) -> Contributions:
        return contributions(self.run, inputs, len(self.explained_outputs))
