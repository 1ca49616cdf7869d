"""Causal questions that need a table, and no model."""

# Signatures name types that are never imported, and `inspect.signature` would look them up.
from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from prognograph.arguments import Names, Table, answered, choices_of, frame_of, names_of
from prognograph.console import print_columns, progress_bar
from prognograph_core.errors import InputError
from prognograph_core.graph_reading import read_graph
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.cohort import type_table
from prognograph_trainer.discovery.knowledge import Knowledge, read_knowledge
from prognograph_trainer.discovery.methods import Method, ScoreName, TestName
from prognograph_trainer.discovery.stability import RESAMPLES

if TYPE_CHECKING:
    from prognograph_trainer.effects import Effect


def discover(
    table: Table,
    *,
    method: Method = "joint",
    test: TestName | None = None,
    alpha: float | None = None,
    score: ScoreName | None = None,
    resamples: int = RESAMPLES,
    knowledge: Knowledge | Path | str | None = None,
    assumptions: bool = True,
    features: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    allow: Names = None,
    seed: int = 0,
    verbose: bool = False,
    **reading: Any,
) -> CausalGraph:
    """Learn a causal graph of a table's columns, with no outcome.

    Args:
        table: A file, or a pandas or polars frame.
        method: "joint" and "order" learn curves. "pc", "ges", "hill-climb" and "mmhc" are the classical ones.
        test: For pc and mmhc: "mixed" (the default), "fisher-z", "chi2" or "g2".
        alpha: The test's level. By default, 0.05.
        score: For ges, hill-climb, mmhc and order: "bic", "aic" or "bdeu".
        resamples: Searches on random halves of the rows, for each edge's stability.
        knowledge, assumptions, features, ignore, categorical, numeric, allow: As for `fit`.
        seed, verbose, reading: As for `fit`.

    >>> from prognograph_trainer.simulate import simulate
    >>> discover(simulate("linear", rows=200, columns=3, seed=0).table, resamples=0).nodes
    ('x0', 'x1', 'y')
    """
    from prognograph_trainer.discovery.discover import discover as search

    known = read_knowledge(knowledge, assumptions=assumptions)
    options = answered(
        known,
        None,
        reading,
        features=features,
        ignore=ignore,
        categorical=categorical,
        numeric=numeric,
        allow=allow,
    )
    typed = type_table(frame_of(table, reading), choices_of(options, known))
    known = known.with_parts(typed.parts)
    if verbose:
        print_columns(typed.summary(known.assumed(typed.assumptions)))
    with progress_bar("Searching", verbose) as progress:
        return search(
            typed, method, known, seed, progress, test=test, score=score, alpha=alpha, resamples=resamples
        )


def effect(
    table: Table,
    treatment: str,
    outcome: str,
    *,
    graph: CausalGraph | Path | str | None = None,
    adjust: Names = None,
    randomised: bool = False,
    population: Literal["all", "treated"] = "all",
    treated: str | float | None = None,
    control: str | float | None = None,
    event: Names = None,
    time: str | None = None,
    horizon: Names = None,
    censored: Names = None,
    competing: bool = False,
    weight: str | None = None,
    ignore: Names = None,
    by: Names = None,
    group: str | None = None,
    per_patient: bool = False,
    knowledge: Knowledge | Path | str | None = None,
    categorical: Names = None,
    numeric: Names = None,
    allow: Names = None,
    seed: int = 0,
    **reading: Any,
) -> Effect:
    """Estimate a treatment's effect. Give a `graph`, columns to `adjust` for, or `randomised=True`.

    Args:
        table: A file, or a pandas or polars frame.
        treatment: A column with two or more arms, or a dose.
        outcome: A column with a number, or an event.
        graph: A causal graph or its file, from which to find what to adjust for.
        adjust: The confounders. A graph, or the tiers of `knowledge`, checks them.
        randomised: Chance chose the treatment.
        population: Whose average effect it is.
        treated: The main arm. By default, the last but the control. For a dose, the upper quartile.
        control: It is needed unless an arm is 0, no, placebo or the like. For a dose, the lower quartile.
        event: The outcome's values whose risk is wanted. It is needed unless that is 1, yes or dead.
        horizon: With `time`, compare the risks before this time.
        ignore: Columns that only seem to be the length of follow-up.
        by: Also estimate within subgroups of these columns.
        group: A column of patients or sites that have several rows.
        per_patient: Also estimate each patient's effect, as the result's `per_patient`.
        time, censored, competing, weight, knowledge: As for `fit`.
        categorical, numeric, allow, seed, reading: As for `fit`.

    >>> import pandas as pd
    >>> trial = pd.DataFrame({"drug": ["no", "yes"] * 50, "pressure": [150, 140, 146, 138] * 25})
    >>> round(effect(trial, "drug", "pressure", randomised=True).estimate, 1)
    -9.0
    """
    from prognograph_trainer.effects import Design, estimate_effect

    if len(names_of(horizon)) > 1:
        raise InputError("`horizon=` takes one time here: the result's curve has the risks before it")
    known = read_knowledge(knowledge)
    options = answered(
        known,
        outcome,
        reading,
        treated=None if treated is None else str(treated),
        control=None if control is None else str(control),
        event=event,
        time=time,
        horizon=horizon,
        censored=censored,
        competing=competing,
        weight=weight,
        ignore=ignore,
        group=group,
        numeric=numeric,
        categorical=categorical,
        allow=allow,
    )
    options["horizon"] = next(iter(options["horizon"]), None)
    design = Design(
        treatment,
        outcome,
        graph=read_graph(graph) if isinstance(graph, Path | str) else graph,
        adjust=None if adjust is None else names_of(adjust),
        randomised=randomised,
        population=population,
        by=names_of(by),
        knowledge=known,
        per_patient=per_patient,
        seed=seed,
        **options,
    )
    return estimate_effect(frame_of(table, reading), design)
