"""From a model and labelled tables to what they show."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import Floats, level_name
from prognograph_core.columns.drift import LARGE_PSI, Drift, drift_of
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.inputs import predictors_of
from prognograph_core.columns.study import NO_GROUP, Study
from prognograph_core.errors import InputError, LimitError, quoted
from prognograph_core.scoring.bands import thresholds_of
from prognograph_core.scoring.horizons import WHOLE_CURVE, checked_horizons, horizons_of
from prognograph_core.scoring.predictions import flag_warnings
from prognograph_core.scoring.scorer import Scorer
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.as_trained import study_for, validation_cohort
from prognograph_trainer.cohort.outcome import Incidence, Outcome
from prognograph_trainer.cohort.overlap import once_each
from prognograph_trainer.cohort.roles import check_columns
from prognograph_trainer.evaluation import evaluate
from prognograph_trainer.report.breakdowns import by_setting
from prognograph_trainer.report.verdict import verdict_elsewhere
from prognograph_trainer.validation.comparison import compared
from prognograph_trainer.validation.result import Validation, Workings

_MAX_COMPARED = 5
_DRIFTS_NAMED = 5
_MAX_THREADS, _ROWS_A_THREAD = 4, 5000


@dataclass(frozen=True)
class Request:
    """`Model.validate` describes these."""

    horizon: tuple[str, ...] = ()
    compare: tuple[str, ...] = ()
    threshold: tuple[str, ...] = ()
    subgroups: tuple[str, ...] = ()
    group: str | None = None
    year: str | None = None

    @property
    def columns(self) -> list[str]:
        others = (self.year, None if self.group == NO_GROUP else self.group)
        return [*self.compare, *self.subgroups, *filter(None, others)]


def validate(
    scorer: Scorer, tables: Mapping[str, pd.DataFrame], fingerprints: bytes, request: Request, model_name: str
) -> Validation:
    manifest = scorer.manifest
    thresholds = thresholds_of(request.threshold, scorer.schema.outcome) or manifest.thresholds
    if len(request.compare) > _MAX_COMPARED:
        raise LimitError(f"`compare=` takes at most {_MAX_COMPARED} columns")
    tables, repeats = once_each({name: table.rename(columns=str) for name, table in tables.items()}, manifest)
    frame = pd.concat(tables.values(), ignore_index=True)
    check_columns(request.columns, [*frame.columns])
    cohort, outputs = _scored_cohort(scorer, frame, fingerprints, request)
    evaluation = evaluate(cohort.outcome, _predictions(cohort.outcome, outputs))

    notes = [f"{repeats:,} rows are in more than one file, and count once."] if repeats else []
    notes += cohort.notes
    notes += _flag_notes(scorer, cohort, tables)
    comparisons = {}
    for name, cells in frame_values(frame, only=request.compare).items():
        comparisons[name], remarks = compared(evaluation, name, cells, cohort.table_rows)
        notes += remarks
    drift = drift_of(manifest.profiles, scorer.schema, cohort.inputs)
    at_horizon = manifest.horizons.get(level_name(cohort.study.horizon), manifest)
    remarks = [*_remarks(manifest, cohort, request, drift)]
    # Scoring whole curves takes as long as all the rest, and NumPy lets the two run side by side.
    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(lambda: evaluation.scores)
        at_thresholds = evaluation.at_thresholds(thresholds)
        settings = by_setting(cohort, evaluation)
        horizons = evaluation.horizon_scores
        calibration = evaluation.calibration
    scores = [comparison.scores for comparison in comparisons.values()]
    return Validation(
        cohort.study.question(scorer.schema.outcome.name),
        cohort.rows,
        scoring.result().metrics,
        calibration,
        horizons,
        {name: metrics for found in scores for name, metrics in found.baselines.items()},
        {name: metrics for found in scores for name, metrics in found.differences.items()},
        at_thresholds,
        drift,
        verdict_elsewhere(evaluation, at_horizon.metrics, [*comparisons.values()], settings, remarks),
        tuple(notes),
        Workings(model_name, manifest, replace(cohort, notes=tuple(notes)), evaluation, comparisons),
    )


def _study(frame: pd.DataFrame, manifest: Manifest, request: Request) -> Study:
    study = study_for(frame, manifest)
    changes: dict[str, object] = {"year": request.year or study.year}
    changes["subgroups"] = tuple(
        name for name in dict.fromkeys([*request.subgroups, *study.subgroups]) if name != changes["year"]
    )
    if request.group:
        changes |= {"group": request.group, "independent": False}
    times = study.horizons
    if horizons := horizons_of(request.horizon):
        if horizons == WHOLE_CURVE:
            raise InputError("`horizon=` takes the times to validate at, and not `all`")
        times = tuple(checked_horizons(manifest, horizons).values())
    return Study.checked(times, **study.model_dump(exclude={"horizon", "other_horizons"}) | changes)


def _scored_cohort(
    scorer: Scorer, frame: pd.DataFrame, fingerprints: bytes, request: Request
) -> tuple[Cohort, Floats]:
    """The model runs on the other cores while the outcomes are read, which takes about as long."""
    study = _study(frame, scorer.manifest, request)
    inputs = scorer.schema.encode(frame_values(predictors_of(frame, scorer.schema)))
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREADS)) as pool:
        parts = pool.map(scorer.run, np.array_split(inputs, len(inputs) // _ROWS_A_THREAD + 1))
        cohort = validation_cohort(
            frame, scorer.manifest, fingerprints, study, may_shorten=not request.horizon
        )
        for times in cohort.outcome.durations().values():
            cohort = cohort.take(np.argsort(times, kind="stable"))  # risk sets are then far quicker to find
        outputs = np.concatenate([*parts])[cohort.table_rows]
    # Reading a longitudinal export moves cells between rows.
    is_same = np.array_equal(inputs[cohort.table_rows], cohort.inputs, equal_nan=True)
    return cohort, outputs if is_same else scorer.run(cohort.inputs)


def _predictions(outcome: Outcome, outputs: Floats) -> Floats:
    predictions = outcome.predictions_among(outputs)
    if isinstance(outcome, Incidence):  # its horizon need not be the model's
        risks = outcome.risks(predictions, np.array([outcome.horizon]))
        predictions[:, :2] = np.hstack([1 - risks, risks])
    return predictions


def _flag_notes(scorer: Scorer, cohort: Cohort, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """Rows are counted as in each file."""
    start = 0
    for name, table in tables.items():
        rows = np.flatnonzero((cohort.table_rows >= start) & (cohort.table_rows < start + len(table)))
        numbers = table.index.to_numpy()[cohort.table_rows[rows] - start]
        flagged = (
            {column: np.sort(numbers[found]).tolist() for column, found in kind.items()}
            for kind in scorer.flags(cohort.inputs[rows])
        )
        yield from (f"{name}: {line}" if len(tables) > 1 else line for line in flag_warnings(*flagged))
        start += len(table)


def _remarks(manifest: Manifest, cohort: Cohort, request: Request, drift: dict[str, Drift]) -> Iterator[str]:
    study = cohort.study
    if study.horizon != manifest.study.horizon and not request.horizon:
        yield (
            f"Follow-up does not reach the model's horizon of {level_name(manifest.study.horizon)}, so its "
            f"curve is judged only as far as {level_name(study.horizon)}. If these patients were followed "
            f"for longer, check the units of {quoted(study.clock)}."
        )
    titles = {column.name: column.title for column in cohort.predictors.columns}
    if drifted := [titles[name] for name, change in drift.items() if change.psi >= LARGE_PSI]:
        more = f", and {len(drifted) - _DRIFTS_NAMED} more" if len(drifted) > _DRIFTS_NAMED else ""
        named = ", ".join(drifted[:_DRIFTS_NAMED])
        yield f"These patients differ much from the training cohort in: {named}{more}."
