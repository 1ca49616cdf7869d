"""Prometheus metrics. Every label value comes from the server, never from a caller."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from prognograph_server.model_metrics import ModelCollector
from prognograph_server.models import Models

_SECONDS = (50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class ServerMetrics:
    def __init__(self, models: Models, queued: Callable[[], int]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(ModelCollector(models))

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"prognograph_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"prognograph_{name}", text, labels, buckets=buckets, registry=registry)

        Gauge(
            "prognograph_queued_calls", "Large calls arriving, waiting or running.", registry=registry
        ).set_function(queued)
        self.flagged = counter(
            "flagged_cells", "Unseen levels, numbers far out of range, and unusual blanks.", "model", "input"
        )
        self.shadow_errors = counter("shadow_errors", "Requests that the shadow could not answer.", "model")
        # Looking up a label's child costs more than the update does.
        self._calls = cache(
            counter("requests", "Calls and stream messages answered.", "method", "model", "status").labels
        )
        self._rows = cache(counter("predicted_rows", "Patients scored.", "model").labels)
        self._seconds = cache(
            histogram(
                "request_duration_seconds",
                "From having a request to having its reply.",
                _SECONDS,
                "method",
                "model",
            ).labels
        )

    def record_call(self, method: str, model: str, status: str, seconds: float) -> None:
        self._calls(method, model, status).inc()
        self._seconds(method, model).observe(seconds)

    def record_rows(self, model: str, rows: int) -> None:
        self._rows(model).inc(rows)
