"""Describe a table, fit a model to it, and retrain a stored one."""

from pathlib import Path
from typing import Any, Literal

import pandas as pd

from prognograph.arguments import (
    Names,
    Table,
    answered,
    choices_of,
    frame_of,
    frames_of,
    missing_in,
    names_of,
    study_of,
)
from prognograph.console import print_columns, progress_bar
from prognograph.model import Model
from prognograph_core.bundles.decisions import Decision
from prognograph_core.documents import replacing
from prognograph_core.errors import InputError
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.scoring.bands import thresholds_of
from prognograph_core.store import Store
from prognograph_trainer.cohort import build_cohort
from prognograph_trainer.cohort.roles import Role
from prognograph_trainer.description import description_of
from prognograph_trainer.discovery.drafting import draft_answers, draft_knowledge
from prognograph_trainer.discovery.knowledge import Knowledge, read_knowledge


def describe(
    table: Table,
    outcome: str | None = None,
    *,
    features: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    allow: Names = None,
    time: str | None = None,
    horizon: Names = None,
    entry: str | None = None,
    weight: str | None = None,
    event: Names = None,
    censored: Names = None,
    competing: bool = False,
    year: str | None = None,
    group: str | None = None,
    knowledge: Knowledge | Path | str | None = None,
    assumptions: bool = True,
    out: Path | str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Each column's type, role, range, share of blanks and assumed time, with any note and open question.

    The rest is as it would be if each question had its likeliest answer. The frame's `attrs` list all
    `questions`, and `notes` on the rows.

    Args:
        out: A new YAML file, in which to draft the `knowledge`.
        table, outcome, features, ignore, categorical, numeric, allow, time, horizon, entry: As for `fit`.
        weight, event, censored, competing, year, group, knowledge, assumptions, reading: As for `fit`.

    >>> describe(pd.DataFrame({"id": range(40), "age": [50.5, 61.0, 72.5, None] * 10}))["role"].to_dict()
    {'id': 'identifier', 'age': 'predictor'}
    """
    known = read_knowledge(knowledge, assumptions=assumptions)
    draft = Path(out).expanduser() if out else None
    if draft and (draft.exists() or not draft.parent.is_dir()):
        raise InputError(f"cannot write {out}: give a new file, in a folder that exists")
    outcome = known.outcome if outcome is None else str(outcome)
    options = answered(
        known,
        outcome,
        reading,
        features=features,
        ignore=ignore,
        categorical=categorical,
        numeric=numeric,
        allow=allow,
        time=time,
        horizon=horizon,
        entry=entry,
        weight=weight,
        event=event,
        censored=censored,
        competing=competing,
        year=year,
        group=group,
    )
    summary, assumed = description_of(
        frame_of(table, reading), outcome, choices_of(options, known), study_of(options), known
    )
    if draft:
        predictors = summary.index[summary["role"] == Role.PREDICTOR].tolist()
        wording = {"labels": known.labels, "units": known.units}
        answers = draft_answers(
            {"outcome": outcome} | options | reading | wording, summary.attrs["questions"]
        )
        with replacing(draft) as file:
            file.write_text(draft_knowledge(predictors, assumed) + answers, encoding="utf-8")
    return summary


def fit(
    table: Table,
    outcome: str | None = None,
    *,
    features: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    allow: Names = None,
    time: str | None = None,
    horizon: Names = None,
    entry: str | None = None,
    weight: str | None = None,
    event: Names = None,
    censored: Names = None,
    competing: bool = False,
    year: str | None = None,
    group: str | None = None,
    subgroups: Names = None,
    threshold: Names = None,
    knowledge: Knowledge | Path | str | None = None,
    assumptions: bool = True,
    graph: CausalGraph | Path | str | None = None,
    preset: Literal["default", "paper"] = "default",
    baselines: Names = None,
    kappa: Names = None,
    folds: int = 10,
    ray: str | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    seed: int = 0,
    checkpoints: Path | str | None = None,
    verbose: bool = False,
    **reading: Any,
) -> Model:
    """Learn an outcome model and a causal graph, and cross-validate them beside some baselines.

    Args:
        table: A row for each patient: a file, a list of files, or a pandas or polars frame.
        outcome: The column to predict, unless the `knowledge` says.
        features: Use only these columns. Wherever a list is taken, so is one name.
        ignore: Leave these out, such as any known only after the outcome.
        categorical: Read these as categories, even if they are coded as numbers.
        numeric: Read these as quantities.
        allow: Keep these in spite of a question, such as whether they give the outcome away.
        time: The column with the time to the event, or to leaving. Or two dates, as "START..END".
        horizon: The times to validate at, in that column's units, or "median". `p_1` is for the first.
        entry: The column with the time at which each row's follow-up began, if that is not 0.
        weight: A column of sampling weights: how many patients each row stands for.
        event: The outcome's values that mean the event.
        censored: Those that mean lost to follow-up. Any others compete.
        competing: Leaving rules the event out, as discharge alive does.
        year: A column of years or dates. Each year is also tested on those before it.
        group: A column of patients or sites, whose rows stay in one fold. "none" if no patient has two.
        subgroups: More columns to report results by.
        threshold: Risks at which one would act, such as 0.2 or "20%". Predictions then have a `band`.
        knowledge: Time tiers, required and forbidden edges, and any of the above, or a YAML file of them.
        assumptions: Order the columns by what their names and values suggest, where the knowledge is silent.
        graph: Use exactly the edges of this graph, or graph file.
        preset: "paper" is the published model, and slow.
        baselines: Models to compare with, "all" or "none". By default those that can also enter the
            blend: linear, boosting and any cox.
        kappa: Weights of the outcome's loss to try. By default, five from 0.1 to 0.9.
        folds: Of cross-validation.
        ray: "local" for a private Ray cluster, or a cluster's address.
        device: "auto" takes a GPU if the job is large and a trial on the card goes well.
        seed: The same seed repeats a run.
        checkpoints: A folder from which an interrupted run resumes.
        verbose: Show how each column was read, and the progress.
        reading: What a table leaves open: `missing`, `sheet`, `header_row`, `decimal`, `encoding`, `codes`.

    >>> from prognograph_trainer.simulate import simulate_years
    >>> patients = simulate_years(rows=300, years=1, drift=0, seed=0).table
    >>> model = fit(patients, "died", time="days", horizon=365, folds=3)
    >>> list(model.predict(patients, horizon=90))
    ['p_0', 'p_1', 'spread', 'low', 'high', 'risk_90', 'low_90', 'high_90']
    """
    known = read_knowledge(knowledge, graph, assumptions)
    outcome = known.outcome if outcome is None else str(outcome)
    if outcome is None:
        raise InputError("say with `outcome=` which column to predict")
    options = answered(
        known,
        outcome,
        reading,
        features=features,
        ignore=ignore,
        categorical=categorical,
        numeric=numeric,
        allow=allow,
        time=time,
        horizon=horizon,
        entry=entry,
        weight=weight,
        event=event,
        censored=censored,
        competing=competing,
        year=year,
        group=group,
        subgroups=subgroups,
        threshold=threshold,
    )
    study = study_of(options)
    frame = frame_of(table, reading)
    cohort = build_cohort(frame, outcome, choices_of(options, known), study)
    thresholds = thresholds_of(options["threshold"], cohort.schema.outcome)
    known = known.with_parts(cohort.predictors.parts)
    if verbose:
        print_columns(cohort.summary(known.assumed(cohort.assumptions)), cohort.notes)

    # These load torch, which a mistake in the table should not have to wait for.
    from prognograph_trainer.learners.baselines import BASELINES
    from prognograph_trainer.pipeline import bundle_of, out_of_fold
    from prognograph_trainer.tuning.settings import TrainSettings
    from prognograph_trainer.tuning.tune import tune

    compared = names_of(baselines)
    if baselines is None or compared == ("all",):
        usual = ("cox", *TrainSettings.baselines) if baselines is None else BASELINES
        compared = tuple(name for name in usual if study.time or name != "cox")
    elif compared == ("none",):
        compared = ()
    try:
        kappas = tuple(map(float, names_of(kappa))) or TrainSettings.kappas
    except ValueError:
        raise InputError(f"`kappa=` takes numbers, not {','.join(names_of(kappa))!r}") from None
    folder = Path(checkpoints).expanduser() if checkpoints else None
    settings = TrainSettings(
        preset, kappas, folds, compared, seed, known, None, device, ray, folder, thresholds
    )
    with progress_bar("Training", verbose) as progress:
        tuned = tune(cohort, settings, progress)
        model = Model(bundle_of(tuned, cohort, settings))
    held_out = out_of_fold(tuned, cohort)
    model.out_of_fold = held_out.set_axis(frame.index[held_out.index.to_numpy()])
    return model


def retrain(
    store: Path | str,
    name: str,
    tables: Table,
    *,
    accept: Names = None,
    dry_run: bool = False,
    ray: str | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    verbose: bool = False,
    **reading: Any,
) -> Decision:
    """Test the live model on new patients, and promote a recalibrated or retrained one if it is not worse.

    The result's `action` is "promoted", "kept", "unchanged" or "failed", with its `reason` and `evidence`.

    Args:
        store: The folder of models.
        name: The model's name.
        tables: All cohorts so far, old and new: a file or a frame, or a list of them.
        accept: Columns whose change is real, and no fault in the data.
        dry_run: Say what would be done, and change nothing.
        ray, device, verbose, reading: As for `fit`.
    """
    models = Store(store)
    models.live_version(name)
    if not dry_run:
        models.check_writable(name)
    from prognograph_trainer.retraining.retrain import Request
    from prognograph_trainer.retraining.retrain import retrain as decide

    missing = missing_in(reading)

    request = Request(names_of(accept), missing, device, ray, dry_run)
    with progress_bar("Retraining", verbose) as progress:
        return decide(models, name, lambda: frames_of(tables, reading), request, progress)
