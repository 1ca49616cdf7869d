"""One retraining, from the files to the recorded decision."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.decisions import Action, Candidate, CandidateName, Decision, RetrainingEvidence
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.drift import drift_of
from prognograph_core.columns.profile import profiles_of
from prognograph_core.errors import InputError, listed
from prognograph_core.graphs.edges import Arrow
from prognograph_core.scoring.runner import Runner
from prognograph_core.store import Store
from prognograph_trainer import pipeline
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.as_trained import for_model
from prognograph_trainer.cohort.roles import check_columns
from prognograph_trainer.discovery.constraints import constraints_of
from prognograph_trainer.discovery.directions import without_baseless_arrows
from prognograph_trainer.evaluation import evaluate
from prognograph_trainer.execution.dispatch import Device
from prognograph_trainer.model.export import check_agreement
from prognograph_trainer.model.intervals import Range
from prognograph_trainer.retraining import policy, trial
from prognograph_trainer.retraining.gate import Gate, unsettled_faults
from prognograph_trainer.retraining.intake import Intake, digest_of, take_in
from prognograph_trainer.retraining.recalibration import Recalibration
from prognograph_trainer.statistics.sampling import Rows
from prognograph_trainer.tuning.intervals import range_of
from prognograph_trainer.tuning.settings import TrainSettings
from prognograph_trainer.tuning.tune import tune
from prognograph_trainer.workers import Progress, ignore_progress

_TRIAL_SHARE = 0.3
# Fewer would set a model's level of risk mostly by chance.
_BASELINE_ROWS, _BASELINE_EVENTS = 100, 25


@dataclass(frozen=True)
class Request:
    """`prognograph.retrain` describes these."""

    accept: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    device: Device = "auto"
    ray: str | None = None
    dry_run: bool = False


def retrain(
    store: Store,
    name: str,
    read_tables: Callable[[], Mapping[str, pd.DataFrame]],
    request: Request,
    progress: Progress = ignore_progress,
) -> Decision:
    """`read_tables` gives each table under its name. It is called here, so that its failure is recorded."""
    with nullcontext() if request.dry_run else store.retraining(name):
        version = store.live_version(name)
        try:
            tables = read_tables()
            data = digest_of(tables, (*request.accept, *request.missing))
            history = store.history(name)
            if standing := _standing_decision(history, data, version):
                return standing
            live = store.read(name, version)
            check_columns(request.accept, [*live.manifest.columns.node_names, *live.manifest.study.columns])
            settings = replace(
                TrainSettings.of(live.manifest),
                device=request.device,
                ray=request.ray,
                checkpoints=None if request.dry_run else store.root,
            )
            intake = take_in(tables, live.manifest, store.fingerprints(name, version), request.missing)
            if policy.too_few(intake):
                intake = intake.with_revised_as_new()
            reason, evidence, bundle = _Run(version, live, intake, settings, progress).decide(
                request.accept, history
            )
            chosen = (
                store.publish(name, bundle, as_candidate=True) if bundle and not request.dry_run else version
            )
        except Exception as error:
            # Only an InputError's text is known to hold no patient's values.
            reason = (
                str(error) if isinstance(error, InputError) else f"the run ended in {type(error).__name__}"
            )
            if not (request.dry_run or any(past.reason == reason for past in store.history(name)[-1:])):
                store.record(name, Decision(action="failed", reason=reason, before=version, live=version))
            raise
        action: Action = "promoted" if bundle else "kept"
        decision = Decision(
            action=action, reason=reason, before=version, live=chosen, data=data, evidence=evidence
        )
        return decision if request.dry_run else store.record(name, decision)


def _standing_decision(history: Sequence[Decision], data: str, version: str) -> Decision | None:
    """Data that were held stay held for as long as that version is live."""
    decided = [past for past in history if past.data == data and past.action != "failed"]
    if not decided or decided[-1].is_held:
        return decided[-1] if decided and decided[-1].live == version else None
    reason = "these data have been decided on before"
    return Decision(action="unchanged", reason=reason, before=version, live=version)


@dataclass(frozen=True)
class _Run:
    version: str
    live: Bundle
    intake: Intake
    settings: TrainSettings
    progress: Progress

    def decide(
        self, accept: tuple[str, ...], history: Sequence[Decision]
    ) -> tuple[str, RetrainingEvidence, Bundle | None]:
        intake, cohort, manifest = self.intake, self.intake.cohort, self.live.manifest
        run = Runner(self.live.onnx_model).run
        outputs = run(intake.live_inputs)
        predictions: dict[CandidateName, Floats] = {"live": outputs[:, : cohort.outcome.width]}
        faults = unsettled_faults(Gate(self.live, run, intake, intake.old), history)
        held = {column: fault for column, fault in faults.items() if column not in accept}
        found = RetrainingEvidence(
            old_rows=len(intake.old),
            new_rows=len(intake.new),
            corrected_rows=int(intake.is_corrected.sum()),
            repeated_rows=intake.repeats,
            held=held,
            accepted=tuple(column for column in faults if column in accept),
        )
        too_few = policy.too_few(intake)
        if held:
            remedy = f"Correct the data, or if this is real, pass {listed(held, len(held))} to `accept=`"
            return (
                f"{'; '.join(held.values())}. {remedy}",
                found if too_few else self._evidence(found, predictions),
                None,
            )
        if too_few:
            return too_few, found, None

        parts = trial.trial_parts(cohort, intake.new, self.settings.seed)
        predictions["recalibrated"] = trial.recalibrated(self._as_live, parts, outputs)
        predictions["retrained"], adjacency = trial.retrained(
            cohort, parts, self.settings, manifest.kappa, lambda done: self.progress(_TRIAL_SHARE * done)
        )
        evidence = self._evidence(found, predictions)
        chosen, reason = policy.choose(intake, predictions, evidence, self._usual_auc(predictions["live"]))
        bundle = None
        if chosen == "retrained":
            bundle = self._retrained()
            adjacency = np.array(bundle.graph.adjacency)
        elif chosen == "recalibrated":
            bundle = self._recalibrated(outputs, predictions["recalibrated"][intake.new], len(parts))
        if bundle and not bundle.manifest.is_usable:
            reason = f"the {chosen} model's own report does not show it to beat chance"
            chosen, bundle = "live", None
        before = now = {(edge.source, edge.target) for edge in self.live.graph.edges}
        if adjacency is not None:
            names = cohort.schema.node_names
            now = {(names[source], names[target]) for source, target in np.argwhere(adjacency)}
        # By pairs, as a search's own directions mean little.
        edges = {"edges_added": _lacking(now, before), "edges_removed": _lacking(before, now)}
        return reason, evidence.model_copy(update={"chosen": chosen, **edges}), bundle

    @cached_property
    def _newest(self) -> Rows:
        intake = self.intake
        if intake.cohort.years is None:
            return intake.new
        return intake.latest(np.arange(intake.cohort.rows), _BASELINE_ROWS, _BASELINE_EVENTS)

    @cached_property
    def _as_live(self) -> Cohort:
        """Everyone, as the live model reads and predicts them."""
        cohort, manifest = self.intake.cohort, self.live.manifest
        predictors = replace(
            cohort.predictors, columns=manifest.columns.predictors, cells=self.intake.live_inputs
        )
        return replace(cohort, predictors=predictors, outcome=for_model(cohort.outcome, manifest.curve))

    @cached_property
    def _limits(self) -> Range | None:
        return None if self.intake.cohort.outcome.column.levels else range_of(self.intake.cohort)

    def _usual_auc(self, live_predictions: Floats) -> float:
        if validated := self.live.manifest.metrics.get("auc"):
            return validated.estimate
        on_old = self.intake.cohort.outcome.take(self.intake.old).discrimination(
            live_predictions[self.intake.old]
        )
        return on_old.estimate if on_old else 0.5

    def _evidence(
        self, found: RetrainingEvidence, predictions: dict[CandidateName, Floats]
    ) -> RetrainingEvidence:
        intake, schema = self.intake, self.live.manifest.columns
        outcome = intake.cohort.outcome.take(intake.new)
        on_new = {name: values[intake.new] for name, values in predictions.items()}
        profiles = profiles_of(schema.predictors, intake.live_inputs[intake.old]) if len(intake.old) else {}
        scores = {
            "drift": drift_of(profiles, schema, intake.live_inputs[intake.new]),
            "live_calibration": evaluate(outcome, on_new["live"]).calibration,
            "candidates": {
                name: Candidate(
                    metrics=outcome.metrics(values),
                    less_live={} if name == "live" else outcome.differences(values, on_new["live"]),
                )
                for name, values in on_new.items()
            },
        }
        return found.model_copy(update=scores)

    def _retrained(self) -> Bundle:
        """Fitted on everyone, and then set to the newest patients' level of risk."""
        cohort, rows = self.settings.learner().as_learnt(self.intake.cohort), self._newest
        tuned = tune(
            cohort, self.settings, lambda done: self.progress(_TRIAL_SHARE + (1 - _TRIAL_SHARE) * done)
        )
        if len(rows) < cohort.rows:
            # By held-out predictions, as a model's own patients hide some of its error.
            newest = tuned.held_out.among(np.isin(np.arange(cohort.rows), rows))
            adjustment = Recalibration(
                newest.outcome,
                newest.outcome.outputs_with(newest.predictions),
                self._limits,
                keeps_slope=True,
            )
            onnx_model = _adjusted(tuned.onnx_model, adjustment, cohort.take(rows))
            tuned = replace(tuned, onnx_model=onnx_model, baseline_rows=len(rows))
        return pipeline.bundle_of(tuned, cohort, self.settings)

    def _recalibrated(self, outputs: Floats, held_out: Floats, folds: int) -> Bundle:
        """From the live model's outputs for everyone, and the new patients' cross-validated recalibration."""
        live, everyone = self.live, self._as_live
        new = everyone.take(self.intake.new)
        adjustment = Recalibration(new.outcome, outputs[self.intake.new], self._limits)
        onnx_model = _adjusted(live.onnx_model, adjustment, new)
        made = dict(live.manifest) | {"recalibrates": self.version, "forward": None, "baseline_rows": None}
        if not np.array_equal(self._newest, self.intake.new) and len(self._newest) < everyone.rows:
            newest = everyone.take(self._newest)
            level = Recalibration(
                newest.outcome, adjustment.applied(outputs[self._newest]), self._limits, keeps_slope=True
            )
            onnx_model = _adjusted(onnx_model, level, newest)
            made["baseline_rows"] = newest.rows
        before = {f"version {self.version}": new.outcome.predictions_among(outputs[self.intake.new])}
        evaluation = evaluate(new.outcome.with_sample(folds=folds), held_out, before)
        names = live.graph.nodes
        order = constraints_of(names, self.settings.knowledge, everyone.assumptions, sink=names[-1]).order
        graph = without_baseless_arrows(live.graph, order)
        return pipeline.assembled(made, everyone, graph, onnx_model, new, evaluation)


def _adjusted(onnx_model: bytes, adjustment: Recalibration, cohort: Cohort) -> bytes:
    outputs = Runner(onnx_model).run(cohort.inputs)
    adjusted = adjustment.appended_to(onnx_model, outputs.shape[1])
    check_agreement(adjusted, cohort.inputs, adjustment.applied(outputs), cohort)
    return adjusted


def _lacking(edges: set[Arrow], others: set[Arrow]) -> tuple[Arrow, ...]:
    """The pairs that the `edges` join and the `others` do not, each once."""
    new = {(a, b) for a, b in edges if (a, b) not in others and (b, a) not in others}
    return tuple(sorted((a, b) for a, b in new if a < b or (b, a) not in new))
