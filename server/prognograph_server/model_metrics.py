"""Metrics of the loaded models and the store, read as Prometheus scrapes. A scrape reads only memory."""

import time
from collections.abc import Iterator, Sequence
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from prognograph_core.store.survey import Part
from prognograph_server.models import Models
from prognograph_server.tally import Totals


class ModelCollector(Collector):
    def __init__(self, models: Models) -> None:
        self._models = models

    def collect(self) -> Iterator[Metric]:
        yield from self._versions()
        yield from self._predictions()
        yield from self._inputs()
        yield from self._store()
        yield from self._upkeep()
        yield from self._outcomes()

    def _versions(self) -> Iterator[Metric]:
        serving = _gauge("model_info", "The version being served.", "version")
        shadow = _gauge("shadow_info", "The version running in shadow.", "version")
        question = _gauge("model_question_info", "What the live version predicts, and by when.", "question")
        created = _gauge("model_created_timestamp_seconds", "When the live version was made.")
        score = _gauge("model_validation_score", "The live version's cross-validated metrics.", "metric")
        for name, model in self._models.live.items():
            serving.add_metric([name, model.version], 1)
            question.add_metric([name, model.scorer.question], 1)
            created.add_metric([name], model.scorer.manifest.created.timestamp())
            for metric, interval in model.scorer.manifest.metrics.items():
                score.add_metric([name, metric], interval.estimate)
        for name, model in self._models.shadows.items():
            shadow.add_metric([name, model.version], 1)
        yield from (serving, shadow, question, created, score)

    def _predictions(self) -> Iterator[Metric]:
        predicted = HistogramMetricFamily(
            "prognograph_prediction",
            "The event's risk, or the number predicted.",
            labels=["model", "version"],
        )
        mean = _gauge("prediction_recent_mean", "The mean of about the last 200 predictions.")
        scale = _gauge("outcome_scale", "Roughly a numeric outcome's standard deviation in training.")
        gaps = HistogramMetricFamily(
            "prognograph_shadow_difference", "The shadow's distance from the live answer.", labels=["model"]
        )
        for name, model in self._models.live.items():
            totals = model.monitor.predictions()
            _add_histogram(predicted, [name, model.version], model.monitor.buckets, totals)
            if totals.recent_mean is not None:
                mean.add_metric([name], totals.recent_mean)
            if model.monitor.scale:
                scale.add_metric([name], model.monitor.scale)
        for name, model in self._models.shadows.items():
            _add_histogram(gaps, [name], model.monitor.shadow_gaps.edges, model.monitor.shadow_gaps.totals)
        yield from (predicted, mean, scale, gaps)

    def _inputs(self) -> Iterator[Metric]:
        drift = _gauge(
            "input_drift", "The population stability index of recent rows, against training.", "input"
        )
        missing = _gauge("input_missing_ratio", "The share of recent rows that lack an input.", "input")
        trained = _gauge(
            "input_training_missing_ratio", "The share of training rows that lacked it.", "input"
        )
        for name, model in self._models.live.items():
            for column, (share, index) in model.monitor.inputs().items():
                missing.add_metric([name, column], share)
                if index is not None:
                    drift.add_metric([name, column], index)
                    trained.add_metric([name, column], model.scorer.manifest.profiles[column].missing_share)
        yield from (drift, missing, trained)

    def _store(self) -> Iterator[Metric]:
        damaged = _gauge("store_damaged", "1 if this part of a model's files is lost or changed.", "part")
        for name, damage in self._models.damage.items():
            for part in get_args(Part.__value__):
                damaged.add_metric([name, part], any(found.part == part for found in damage))
        yield damaged
        yield GaugeMetricFamily(
            "prognograph_store_look_age_seconds",
            "Time since a look at the whole store last ended.",
            time.monotonic() - self._models.looked,
        )

    def _upkeep(self) -> Iterator[Metric]:
        models = self._models
        failing = _gauge("model_load_failing", "The store's live or shadow version cannot be loaded.")
        failures = CounterMetricFamily(
            "prognograph_model_load_failures", "Loads that failed.", labels=["model"]
        )
        result = _gauge("retraining_result", "1 for how the last retraining ended.", "result")
        when = _gauge("retraining_timestamp_seconds", "When the last retraining ended.")
        held = _gauge("retraining_held", "The last retraining waits for a person to look at the data.")
        for name in {*models.live, *models.failures}:
            failing.add_metric([name], name in models.failing)
            failures.add_metric([name], models.failures[name])
        for name, decision in models.retrainings.items():
            when.add_metric([name], decision.time.timestamp())
            live = models.live.get(name)
            held.add_metric([name], decision.is_held and live is not None and decision.live == live.version)
            for action in ("promoted", "kept", "failed"):
                result.add_metric([name, action], decision.action == action)
        yield from (failing, failures, result, when, held)

    def _outcomes(self) -> Iterator[Metric]:
        """From the live version's latest recorded validation."""
        when = _gauge("outcome_check_timestamp_seconds", "When it was last checked against outcomes.")
        rows = _gauge("outcome_check_rows", "The rows that were scored then.")
        score = _gauge("outcome_check_score", "Its metrics then, with 95% intervals.", "metric", "bound")
        fit = _gauge("outcome_check_calibration", "Its calibration then.", "output", "measure", "bound")
        lost = _gauge("outcome_check_lost", "1 if that check found this quality lost.", "quality")
        for name, record in self._models.validations.items():
            when.add_metric([name], record.time.timestamp())
            rows.add_metric([name], record.rows)
            for metric, interval in record.metrics.items():
                for bound, value in interval:
                    score.add_metric([name, metric, bound], value)
            for output, measures in record.calibration.items():
                for measure, interval in measures.items():
                    for bound, value in interval:
                        fit.add_metric([name, output, measure, bound], value)
            for quality in ("calibration", "discrimination"):
                lost.add_metric([name, quality], quality in record.verdict.lost)
        yield from (when, rows, score, fit, lost)


def _add_histogram(
    family: HistogramMetricFamily, labels: list[str], edges: Sequence[float], totals: Totals
) -> None:
    bounds = [*(str(float(edge)) for edge in edges), "+Inf"]
    family.add_metric(labels, list(zip(bounds, totals.counts, strict=True)), totals.total)


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"prognograph_{name}", text, labels=["model", *labels])
