"""A bundle, ready to answer. Offline scoring and the server share it."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.columns.cells import Floats
from prognograph_core.scoring.contributions import Contributions, contributions
from prognograph_core.scoring.runner import Runner


class Flags(NamedTuple):
    """For each column that has any, the rows counted from 0."""

    unseen_levels: dict[str, list[int]]
    out_of_range: dict[str, list[int]]


class Scorer:
    def __init__(self, bundle: Bundle, device: Literal["cpu", "cuda"] = "cpu") -> None:
        self.manifest, self.graph, self.schema = bundle.manifest, bundle.graph, bundle.manifest.columns
        self.run = Runner(bundle.onnx_model, device).run
        self.explained_outputs = self.schema.outputs.predictions
        # An unseen level has the code after the last, so one range check finds both kinds of flag.
        self._low, self._high = np.full((2, len(self.schema.predictors)), np.nan)
        for place, column in enumerate(self.schema.predictors):
            if column.levels:
                self._high[place] = len(column.levels) - 1
            elif profile := self.manifest.profiles.get(column.name):
                self._low[place], self._high[place] = np.array([profile.low, profile.high], np.float64)

    def flagged(self, inputs: Floats) -> NDArray[np.bool_]:
        """[rows, predictors]"""
        return np.asarray((inputs < self._low) | (inputs > self._high))

    def flags(self, inputs: Floats) -> Flags:
        flagged, flags = self.flagged(inputs), Flags({}, {})
        if np.count_nonzero(flagged):
            for place in np.flatnonzero(flagged.any(axis=0)):
                column = self.schema.predictors[place]
                kind = flags.unseen_levels if column.levels else flags.out_of_range
                kind[column.name] = np.flatnonzero(flagged[:, place]).tolist()
        return flags

    def explain(self, inputs: Floats) -> Contributions:
        return contributions(self.run, inputs, len(self.explained_outputs))
