"""A bundle, ready to answer with predictions, flags and contributions. The server shares it."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import RARELY_BLANK
from prognograph_core.scoring.bands import BAND
from prognograph_core.scoring.contributions import Contributions, contributions
from prognograph_core.scoring.horizons import MAX_RISKS, Horizons, intervals_at, risks_at
from prognograph_core.scoring.runner import Runner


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
        self._low = np.full(len(self.schema.predictors), -np.inf)
        self._high = -self._low
        for index, column in enumerate(self.schema.predictors):
            if column.levels:
                self._high[index] = len(column.levels) - 1
            elif (profile := self.manifest.profiles.get(column.name)) and profile.low is not None:
                self._low[index], self._high[index] = profile.low, profile.high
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
        if np.count_nonzero((inputs >= self._low) & (inputs <= self._high)) == inputs.size:
            return flags  # complete and ordinary, as most are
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
