"""Prometheus metrics. Every label value comes from the server, never from a caller."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from prognograph_server.models import LiveModels

_BUCKETS = (50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, models: LiveModels) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(_ModelCollector(models))
        calls = Counter(
            "prognograph_requests", "Calls answered.", ["method", "model", "status"], registry=self.registry
        )
        rows = Counter("prognograph_predicted_rows", "Patients scored.", ["model"], registry=self.registry)
        seconds = Histogram(
            "prognograph_request_duration_seconds",
            "Time from parsing a request to having its reply's bytes.",
            ["method", "model"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        # Looking up a label's child costs more than the update does.
        self._calls, self._rows, self._seconds = (
            cache(calls.labels),
            cache(rows.labels),
            cache(seconds.labels),
        )

    def record_call(self, method: str, model: str, status: str, seconds: float) -> None:
        self._calls(method, model, status).inc()
        self._seconds(method, model).observe(seconds)

    def record_rows(self, model: str, rows: int) -> None:
        self._rows(model).inc(rows)


class _ModelCollector(Collector):
    def __init__(self, models: LiveModels) -> None:
        self._models = models

    def collect(self) -> Iterator[GaugeMetricFamily]:
        serving = GaugeMetricFamily(
            "prognograph_model_info", "The version being served.", labels=["model", "version"]
        )
        for model in self._models.loaded.values():
            serving.add_metric([model.name, model.version], 1)
        failing = GaugeMetricFamily(
            "prognograph_model_load_failing", "The store's live version cannot be loaded.", labels=["model"]
        )
        for name in self._models.failures:
            failing.add_metric([name], 1)
        yield from (serving, failing)
