"""Score a candidate on a sample of the live model's requests, after they have been answered."""

from collections import defaultdict, deque
from collections.abc import Mapping

import numpy as np

from prognograph_core.columns.cells import Cell, Floats, Values
from prognograph_core.errors import InputError
from prognograph_server.metrics import ServerMetrics
from prognograph_server.models import Loaded

# Between two rounds of scoring. More than this are dropped, so a shadow takes a small, fixed share.
_MAX_REQUESTS = 200
_MAX_SAMPLED_ROWS = 20


class Shadow:
    def __init__(self, metrics: ServerMetrics) -> None:
        self._metrics = metrics
        self._waiting: deque[tuple[Loaded, Loaded, Mapping[str, Values], Floats]] = deque(
            maxlen=_MAX_REQUESTS
        )

    def offer_row(self, live: Loaded, candidate: Loaded, row: Mapping[str, Cell], outputs: Floats) -> None:
        self._waiting.append((live, candidate, {name: [cell] for name, cell in row.items()}, outputs))

    def offer(self, live: Loaded, candidate: Loaded, table: Mapping[str, Values], outputs: Floats) -> None:
        rows = slice(None, None, len(outputs) // _MAX_SAMPLED_ROWS + 1)
        sample = {name: list(values[rows]) for name, values in table.items()}
        self._waiting.append((live, candidate, sample, outputs[rows].copy()))

    def score_waiting(self) -> None:
        """A request that the candidate would refuse, or answer with other outputs, is an error."""
        pairs: dict[Loaded, list[tuple[Floats, Floats]]] = defaultdict(list)
        for _ in range(len(self._waiting)):
            live, candidate, table, outputs = self._waiting.popleft()
            try:
                if candidate.scorer.explained_outputs != live.scorer.explained_outputs:
                    raise InputError("the outputs differ")
                compared = outputs[:, : len(live.scorer.explained_outputs)]
                pairs[candidate].append((candidate.scorer.schema.encode(table), compared))
            except InputError:
                self._metrics.shadow_errors.labels(candidate.name).inc()
        for candidate, batches in pairs.items():
            inputs, outputs = map(np.concatenate, zip(*batches, strict=True))
            gaps = np.abs(candidate.scorer.run(inputs)[:, : outputs.shape[1]] - outputs)
            candidate.monitor.shadow_gaps.add(outputs[:, -1], gaps.max(axis=1))
