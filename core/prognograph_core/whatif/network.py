"""A bundle's graph and mechanisms, ready to answer. The command and the server share it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.columns.cells import Cell, Coded, Floats, Values
from prognograph_core.columns.coding import Coding
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, LimitError, check_seed, quoted
from prognograph_core.intervals import Interval
from prognograph_core.scoring.horizons import checked_horizons, horizons_of, risk_name
from prognograph_core.timing.assumptions import Stage
from prognograph_core.whatif.answers import Estimates, anchored, estimates_of, shifted
from prognograph_core.whatif.calibration import calibrated
from prognograph_core.whatif.estimation import LikelihoodWeighting, Simulated
from prognograph_core.whatif.filling import draws_of_blanks
from prognograph_core.whatif.interventions import Followers
from prognograph_core.whatif.mechanisms import Mechanisms, summary_of
from prognograph_core.whatif.open_orders import LinearEffects
from prognograph_core.whatif.over_time import between, never_falling
from prognograph_core.whatif.queries import Query, QuestionReader
from prognograph_core.whatif.questions import Answer, FilledCell, Question
from prognograph_core.whatif.simulation import Simulator

MAX_SAMPLED_CELLS = 50_000_000
_FEW_PATIENTS = 50
_MUCH_RARITY = 0.1


def no_mechanisms(model: str, version: str) -> InputError:
    return InputError(
        f"version {version} of {quoted(model)} has no mechanisms.onnx for what-if: train it again"
    )


class _Chain(NamedTuple):
    """The mechanisms, with the outcome at one horizon."""

    simulator: Simulator
    linear: LinearEffects | None

    @classmethod
    def of(cls, mechanisms: Mechanisms, followers: Followers) -> _Chain:
        return cls(
            Simulator(mechanisms), LinearEffects(mechanisms.nodes) if followers.has_open_orders else None
        )


class CausalNetwork:
    """`forecast` runs the bundle's outcome model, as `Scorer.run` does."""

    def __init__(
        self, model: str, version: str, bundle: Bundle, forecast: Callable[[Floats], Floats]
    ) -> None:
        if bundle.mechanisms is None:
            raise no_mechanisms(model, version)
        self.model = model
        self.version = version
        self.schema = bundle.manifest.columns
        mechanisms = Mechanisms(bundle.mechanisms)
        self._codings = [mechanism.coding for mechanism in mechanisms.nodes]
        self._simulator = Simulator(mechanisms)
        self._forecast = forecast
        self._graph = bundle.graph
        assumed = bundle.manifest.assumptions
        names = self.schema.node_names
        exogenous = [names.index(name) for name in assumed if assumed[name].stage == Stage.EXOGENOUS]
        self._followers = Followers(mechanisms.nodes, self._simulator.dag, exogenous)
        self._manifest = bundle.manifest
        self._first = _Chain.of(mechanisms, self._followers)
        self._reader = QuestionReader(bundle.manifest, bundle.graph, mechanisms, self._followers)

    def ask(self, question: Question) -> Answer:
        check_seed(question.seed)
        query = self._reader.query(question)
        column, coding = self.schema.columns[query.target], self._codings[query.target]
        names = ["mean"] if column.kind == "number" else [f"p_{level}" for level in column.levels or "01"]
        forecast = None if query.forecast_inputs is None else self._forecast(query.forecast_inputs)
        baseline = None if forecast is None else forecast[0, : len(names)].astype(float)
        found, estimates = self._estimates(self._first, query, baseline, question.seed)
        ends = np.stack(estimates, axis=2) * coding.scale
        ends[:2] += coding.centre
        if horizons := horizons_of(question.horizon):
            times = checked_horizons(self._manifest, horizons)
            names += map(risk_name, times)
            risks = self._risks(query, estimates, forecast, [*times.values()], question.seed)
            ends = np.concatenate([ends, risks.transpose(1, 2, 0)], axis=1)
        tables = (
            {
                name: Interval(estimate=e, low=low, high=high)
                for name, (e, low, high) in zip(names, row, strict=True)
            }
            for row in ends.tolist()
        )
        warnings = query.warnings + [
            f"For {share:.0%} of these patients, the value set for {quoted(self.schema.node_names[node])} is "
            "outside the training data: those like them almost never have it."
            for node, share in found.rare_shares.items()
            # Given its parts, any other value of a computed column is rare.
            if share > _MUCH_RARITY and node in query.reach.acting and not self._followers.last_parts(node)
        ]
        if found.effective_patients < _FEW_PATIENTS:
            warnings.append(
                "The evidence is so unlikely that few simulated patients fit it: the answer is rough."
            )
        return Answer.model_validate(
            {"model": self.model, "version": self.version, "target": column.name, "warnings": warnings}
            | {"question": self._manifest.question if column == self.schema.outcome else ""}
            | dict(zip(("outputs", "baseline", "difference"), tables, strict=False))
            | {
                field: [self.schema.node_names[node] for node in nodes if query.reach.acting]
                for field, nodes in (
                    ("held_fixed", query.reach.held),
                    ("unknown_order", query.reach.unordered),
                )
            }
        )

    def sample(
        self, rows: int, do: Mapping[str, Cell] | None = None, seed: int = 0
    ) -> tuple[dict[str, Values], list[str]]:
        """Synthetic patients, as columns, and any warnings."""
        check_seed(seed)
        if not 1 <= rows <= (most := MAX_SAMPLED_CELLS // len(self._codings)):
            raise LimitError(f"a sample of this model takes 1 to {most:,} rows, not {rows:,}")
        warnings: list[str] = []
        fixed = self._reader.intervention(do or {}, warnings)
        moved = self._followers.of(fixed).difference(fixed)
        states = self._simulator.sample(rows, np.random.default_rng(seed), fixed, moved)
        return {
            column.name: _as_cells(column, self._codings[node], states[node], as_recorded=node not in fixed)
            for node, column in enumerate(self.schema.columns)
        }, warnings

    def fill(self, table: Mapping[str, Values], seed: int = 0) -> list[FilledCell]:
        """Each blank predictor. The outcome is never read, or it would leak into them."""
        check_seed(seed)
        inputs = self.schema.encode(table)
        cells = list[FilledCell]()
        states = np.full((len(inputs), len(self._codings)), np.nan)
        for node, (column, codes) in enumerate(zip(self.schema.predictors, inputs.T, strict=True)):
            states[:, node] = self._codings[node].states(column.blank_unseen(codes))
        for node, rows, draws, weights in draws_of_blanks(self._along_edges, states, inputs.shape[1], seed):
            column = self.schema.predictors[node]
            summaries = _summaries(column, self._codings[node], draws, weights)
            cells += [
                FilledCell(row, column.name, *summary)
                for row, summary in zip(rows, summaries, strict=True)
                if np.isnan(inputs[row, node])
            ]
        return sorted(cells, key=lambda cell: (cell.row, cell.column))

    @cached_property
    def _along_edges(self) -> Simulator:
        """For filling. With weak links too, all of a row's blanks would have to be drawn together."""
        node = self.schema.node_names.index
        links = {frozenset([node(edge.source), node(edge.target)]) for edge in self._graph.edges}
        return Simulator(self._simulator.mechanisms, links)

    @cached_property
    def _at_horizons(self) -> dict[float, _Chain]:
        """In order of time."""
        mechanisms = self._simulator.mechanisms
        chains = {
            horizon.time: _Chain.of(mechanisms.at_horizon(index), self._followers)
            for index, horizon in enumerate(mechanisms.horizons)
        }
        return dict(sorted({self._manifest.study.horizons[0]: self._first, **chains}.items()))

    def _risks(
        self, query: Query, first: Estimates, forecast: Floats | None, times: list[float], seed: int
    ) -> Floats:
        """[centre, low and high; rows; times], from the `first` horizon's."""
        manifest, outcome = self._manifest, len(self._codings) - 1
        evidence, curve = query.evidence, self._manifest.curve
        if query.target != outcome or outcome in {*evidence.known, *evidence.within}:
            raise InputError(
                "`horizon=` is for a question about the outcome, which cannot then also be given"
            )
        if curve is None:
            return np.repeat(np.array(first)[:, :, -1:], len(times), axis=2)
        if self._simulator.dag.succ[outcome]:
            raise InputError(
                "in this model's graph the outcome has effects, so what-if keeps to its first horizon"
            )

        # A patient's own curve, or the training table's.
        incidence = (
            np.array([curve.observed[1:]])
            if forecast is None
            else forecast[:, len(self.schema.output_names) :]
        )
        shape = curve.model_copy(update={"competing": ()}) if forecast is None else curve
        known, wanted = (shape.at(incidence, part)[0, 0] for part in ([*self._at_horizons], times))
        answers = []
        for chain, risk in zip(self._at_horizons.values(), known, strict=True):
            baseline = None if forecast is None else np.array([1 - risk, risk])
            estimates = first if chain is self._first else self._estimates(chain, query, baseline, seed)[1]
            answers.append(np.array(estimates)[:, :, -1])
        fixed = [*self._at_horizons].index(manifest.study.horizons[0])
        return between(never_falling(np.stack(answers, axis=2), fixed), known, wanted)

    def _estimates(
        self, chain: _Chain, query: Query, baseline: Floats | None, seed: int
    ) -> tuple[Simulated, Estimates]:
        """`baseline` is the outcome model's, for one patient."""
        column, coding, reach = self.schema.columns[query.target], self._codings[query.target], query.reach
        summary = summary_of(column, coding)
        are_probabilities = column.kind != "number"
        found = LikelihoodWeighting(chain.simulator, query, summary, are_probabilities, seed).run()
        if baseline is not None:
            found = anchored(found, (baseline - coding.centre) / coding.scale, are_probabilities)
        elif query.is_of_cohort:
            mechanisms = chain.simulator.mechanisms.nodes
            baseline, is_exact = calibrated(found.centre[-1], mechanisms, query.evidence, are_probabilities)
            found = anchored(found, baseline, are_probabilities, is_exact)
        estimates = estimates_of(found, are_probabilities)
        if chain.linear is None or not (reach.unordered or reach.acting != reach.simulated):
            return found, estimates
        changes = {node: found.changes[node] for node in reach.acting}
        settled = [node for node in (*reach.held, *query.do) if node not in (*reach.unordered, *changes)]
        shifts = chain.linear.shifts(
            changes, reach.simulated, settled, reach.unordered, query.target, summary
        )
        return found, shifted(estimates, shifts, are_probabilities, query.is_one_patient, reach.may_precede)


def _as_cells(column: Column, coding: Coding, states: Floats, as_recorded: bool = True) -> Values:
    """`as_recorded` keeps a number whole, or from going negative, if it was so in training."""
    if column.kind != "number":
        return Coded(column.levels or (False, True), states.astype(np.intp))
    cells = coding.cells(states)
    if coding.levels or not as_recorded:
        return cells
    cells = cells.clip(0 if coding.low >= 0 else -np.inf)
    return cells.round() if coding.is_whole else cells


def _summaries(column: Column, coding: Coding, draws: Floats, weights: Floats) -> list[tuple[Any, ...]]:
    """[rows, draws] of each -> for each row, a `FilledCell`'s fields from `value` on."""
    if column.kind == "number":
        values = np.asarray(_as_cells(column, coding, draws))
        low, high = np.quantile(values, [0.025, 0.975], axis=1, weights=weights, method="inverted_cdf")
        return list(zip((values * weights).sum(axis=1).tolist(), low.tolist(), high.tolist(), strict=True))
    levels = len(coding.levels)
    cells = draws.astype(np.intp) + levels * np.arange(len(draws))[:, None]
    probabilities = np.bincount(cells.ravel(), weights.ravel(), levels * len(draws)).reshape(-1, levels)
    likeliest = _as_cells(column, coding, probabilities.argmax(axis=1).astype(float))
    return [
        (level, None, None, p) for level, p in zip(likeliest, probabilities.max(axis=1).tolist(), strict=True)
    ]
