"""What one loaded version is asked and answers, kept only as counts."""

import math
import random
import threading

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import bin_counts
from prognograph_core.scoring.scorer import Scorer
from prognograph_server.tally import Tally, Totals

# Drift is that of about this many of the latest rows, and moves by no fewer, so that no step is of one.
_WINDOW_ROWS = 2000
_MIN_ROWS = 50
# Of one request, so that a large one costs little and does not wipe out the window.
_SAMPLED_ROWS = 100
_MAX_PENDING_ROWS = 20_000
_MAX_PENDING_REQUESTS = 500
_SHADOW_GAPS = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 10)
_DEVIATIONS_BETWEEN_DECILES = 2.56  # from the first to the last, in a normal distribution


class Monitor:
    """Rows wait in a list and are counted together, which costs a fraction of counting each."""

    def __init__(self, scorer: Scorer) -> None:
        self._profiles = [scorer.manifest.profiles.get(name) for name in scorer.schema.predictor_names]
        self._names = scorer.schema.predictor_names
        self._output = scorer.schema.outputs.main
        outcome = scorer.manifest.profiles.get(scorer.schema.outcome.name)
        self.buckets = scorer.schema.outputs.buckets or (outcome.edges if outcome else ())
        self.scale = _scale(scorer)
        self.shadow_gaps = Tally(_SHADOW_GAPS)  # from the live version, while this one is in shadow
        self._predictions = Tally(self.buckets)
        self._held_inputs = np.empty((0, len(self._names)))
        self._counts = [np.zeros(len(profile.counts) if profile else 2) for profile in self._profiles]
        self._pending: list[tuple[Floats, Floats]] = []
        self._pending_rows = 0
        self._lock = threading.Lock()

    def observe(self, inputs: Floats, outputs: Floats) -> None:
        if len(inputs) > _SAMPLED_ROWS:
            stride = len(inputs) // _SAMPLED_ROWS | 1  # odd, for a file of matched pairs
            inputs = inputs[random.randrange(stride) :: stride].copy()
        with self._lock:
            self._pending.append((inputs, outputs[:, self._output].copy()))
            self._pending_rows += len(outputs)
            if self._pending_rows > _MAX_PENDING_ROWS or len(self._pending) > _MAX_PENDING_REQUESTS:
                self._count_pending()

    def predictions(self) -> Totals:
        """Of the event's risk, or the number."""
        with self._lock:
            self._count_pending()
            return self._predictions.totals

    def inputs(self) -> dict[str, tuple[float, float | None]]:
        """Each input's missing share and stability index. A bundle with no profile has no index."""
        with self._lock:
            self._count_pending()
            return {
                name: (counts[-1] / counts.sum(), profile.stability_index(counts) if profile else None)
                for name, profile, counts in zip(self._names, self._profiles, self._counts, strict=True)
                if counts.sum() >= _MIN_ROWS
            }

    def _count_pending(self) -> None:
        if not self._pending:
            return
        inputs, outputs = (np.concatenate(parts) for parts in zip(*self._pending, strict=True))
        self._pending = []
        self._pending_rows = 0
        self._predictions.add(outputs)
        inputs = np.concatenate([self._held_inputs, inputs])[-_WINDOW_ROWS:]
        if len(inputs) < _MIN_ROWS:
            self._held_inputs = inputs
            return
        self._held_inputs = inputs[:0].copy()
        for profile, counts, cells in zip(self._profiles, self._counts, inputs.T, strict=True):
            counts *= min(1, (_WINDOW_ROWS - len(cells)) / max(counts.sum(), 1))
            counts += bin_counts(profile.edges if profile else (), cells)


def _scale(scorer: Scorer) -> float | None:
    """Roughly a numeric outcome's standard deviation. The model's error stands in where deciles do not."""
    if not (error := scorer.manifest.metrics.get("mse")):
        return None
    profile = scorer.manifest.profiles.get(scorer.schema.outcome.name)
    width = profile.edges[-1] - profile.edges[0] if profile else 0
    return max(width / _DEVIATIONS_BETWEEN_DECILES, math.sqrt(error.estimate))
