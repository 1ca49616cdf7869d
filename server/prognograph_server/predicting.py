"""From cells to an answer, with its monitoring. Every protocol comes through here."""

from collections.abc import Mapping
from typing import NamedTuple

from prognograph_core.columns.cells import Cell, Floats, Values
from prognograph_core.errors import LimitError
from prognograph_core.scoring.contributions import Contributions
from prognograph_core.scoring.horizons import Horizons
from prognograph_core.scoring.scorer import Flags
from prognograph_core.wire import MAX_EXPLAINED_CELLS, MAX_SENT_RISKS
from prognograph_server.metrics import ServerMetrics
from prognograph_server.models import Loaded, Models
from prognograph_server.shadow import Shadow


class Scored(NamedTuple):
    inputs: Floats
    names: tuple[str, ...]
    outputs: Floats
    flags: Flags
    contributions: Contributions | None


class Predictor:
    def __init__(self, models: Models, metrics: ServerMetrics) -> None:
        self.models = models
        self._metrics = metrics
        self.shadow = Shadow(metrics)

    def row(self, model: Loaded, row: Mapping[str, Cell], explain: bool, horizons: Horizons) -> Scored:
        answer = self._answer(model, model.scorer.schema.encode_row(row), explain, horizons)
        if candidate := self.shadow_of(model):
            self.shadow.offer_row(model, candidate, row, answer.outputs)
        return answer

    def table(self, model: Loaded, table: Mapping[str, Values], explain: bool, horizons: Horizons) -> Scored:
        if table and all(type(values) is list and len(values) == 1 for values in table.values()):
            return self.row(model, {name: values[0] for name, values in table.items()}, explain, horizons)
        answer = self._answer(model, model.scorer.schema.encode(table), explain, horizons)
        if candidate := self.shadow_of(model):
            self.shadow.offer(model, candidate, table, answer.outputs)
        return answer

    def _answer(self, model: Loaded, inputs: Floats, explain: bool, horizons: Horizons) -> Scored:
        if explain and inputs.size > MAX_EXPLAINED_CELLS:
            raise LimitError(
                f"contributions take at most {MAX_EXPLAINED_CELLS:,} cells in a request, not {inputs.size:,}"
            )
        scorer = model.scorer
        names, outputs = scorer.named(scorer.run(inputs), horizons, MAX_SENT_RISKS)
        flags = scorer.flags(inputs)
        model.monitor.observe(inputs, outputs)
        self._metrics.record_rows(model.name, len(inputs))
        for kind in flags:
            for column, rows in kind.items():
                self._metrics.flagged.labels(model.name, column).inc(len(rows))
        return Scored(inputs, names, outputs, flags, scorer.explain(inputs) if explain else None)

    def shadow_of(self, model: Loaded) -> Loaded | None:
        candidate = self.models.shadows.get(model.name)
        return candidate if candidate and self.models.live.get(model.name) is model else None
