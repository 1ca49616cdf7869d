"""A bundle's graph and mechanisms, ready to answer. The command and the server share it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.columns.cells import Cell, Coded, Floats, Values
from prognograph_core.columns.coding import Coding
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, LimitError, check_seed, quoted
from prognograph_core.intervals import Interval
from prognograph_core.whatif.estimation import LikelihoodWeighting
from prognograph_core.whatif.filling import draws_of_blanks
from prognograph_core.whatif.mechanisms import Mechanisms
from prognograph_core.whatif.queries import QuestionReader
from prognograph_core.whatif.questions import Answer, FilledCell, Question
from prognograph_core.whatif.simulation import Evidence, Simulator

MAX_SAMPLED_CELLS = 50_000_000
_SAMPLED_AT_ONCE = 4096
_FEW_PATIENTS = 50
_MUCH_RARITY = 0.1


def no_mechanisms(model: str, version: str) -> InputError:
    return InputError(
        f"version {version} of {quoted(model)} has no mechanisms.onnx for what-if: train it again"
    )


class CausalNetwork:
    def __init__(self, model: str, version: str, bundle: Bundle) -> None:
        if bundle.mechanisms is None:
            raise no_mechanisms(model, version)
        self.model = model
        self.version = version
        self.schema = bundle.manifest.columns
        mechanisms = Mechanisms(bundle.mechanisms)
        self._codings = [mechanism.coding for mechanism in mechanisms.nodes]
        self._simulator = Simulator(mechanisms)
        self._reader = QuestionReader(bundle.manifest, bundle.graph, mechanisms, self._simulator)

    def ask(self, question: Question) -> Answer:
        check_seed(question.seed)
        query = self._reader.query(question)
        column, coding = self.schema.columns[query.target], self._codings[query.target]
        names = [f"p_{level}" for level in column.levels or "01"]
        summary = np.eye(len(coding.levels))
        if column.kind == "number":  # its mean, in deviations
            names = ["mean"]
            summary = (
                (np.array([coding.levels]) - coding.centre) / coding.scale if coding.levels else np.eye(1)
            )
        estimator = LikelihoodWeighting(
            self._simulator, query, summary, column.kind != "number", question.seed
        )
        found = estimator.estimates([len(coding.levels) or 1 for coding in self._codings])
        ends = np.stack(found[:3], axis=2) * coding.scale
        ends[:2] += coding.centre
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
            if share > _MUCH_RARITY
        ]
        if found.effective_patients < _FEW_PATIENTS:
            warnings.append(
                "The evidence is so unlikely that few simulated patients fit it: the answer is rough."
            )
        return Answer.model_validate(
            {"model": self.model, "version": self.version, "target": column.name, "warnings": warnings}
            | dict(zip(("outputs", "baseline", "difference"), tables, strict=False))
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
        generator = np.random.default_rng(seed)
        nodes = [node for node in self._simulator.order if node not in fixed]
        states = np.empty((len(self._codings), rows))
        for first in range(0, rows, _SAMPLED_AT_ONCE):
            part = states[:, first : first + _SAMPLED_AT_ONCE]
            uniforms = dict(enumerate(generator.random(part.shape)[:, None]))
            world = self._simulator.world(nodes, Evidence(fixed), uniforms, members=1)
            for node, drawn in world.states.items():
                part[node] = drawn[0]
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
        for node, rows, draws, weights in draws_of_blanks(self._simulator, states, inputs.shape[1], seed):
            column = self.schema.predictors[node]
            summaries = _summaries(column, self._codings[node], draws, weights)
            cells += [
                FilledCell(row, column.name, *summary)
                for row, summary in zip(rows, summaries, strict=True)
                if np.isnan(inputs[row, node])
            ]
        return sorted(cells, key=lambda cell: (cell.row, cell.column))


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
    probabilities = np.array(
        [np.bincount(*row, len(coding.levels)) for row in zip(draws, weights, strict=True)]
    )
    likeliest = _as_cells(column, coding, probabilities.argmax(axis=1))
    return [
        (level, None, None, p) for level, p in zip(likeliest, probabilities.max(axis=1).tolist(), strict=True)
    ]
