"""A fitted model. Its methods import what they need, so that a graph query does not wait for pandas."""

# Signatures name types that are never imported, and `inspect.signature` would look them up.
from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.columns.cells import Cell, plain_cell, unknowns_of
from prognograph_core.columns.schema import Schema
from prognograph_core.errors import DataWarning, InputError, listed_rows
from prognograph_core.graphs.edges import EDGE_CAUTION
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.intervals import METRIC_NAMES
from prognograph_core.pages import Page
from prognograph_core.scoring.horizons import Times, horizons_of
from prognograph_core.store import Store
from prognograph_core.whatif.questions import Answer, Between, Condition, FilledCell, Question

if TYPE_CHECKING:
    import pandas as pd

    from prognograph.arguments import Names, Table
    from prognograph_core.scoring.predictions import Predictions
    from prognograph_core.scoring.scorer import Scorer
    from prognograph_core.whatif.network import CausalNetwork
    from prognograph_trainer.validation.result import Validation

# By default Python shows a warning once for each line of code, and a loop's later patients would get none.
warnings.filterwarnings("always", category=DataWarning, append=True)


class AnyModel(ABC):
    """What a model answers, whether it is at hand or on a server."""

    schema: Schema

    @property
    @abstractmethod
    def graph(self) -> CausalGraph:
        """The causal graph. It draws itself in a notebook."""

    def predict(
        self, table: Table, *, horizon: Times = None, contributions: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """A row for each of the table's, with the columns that `prognograph predict` writes.

        An unseen level, a number far outside the training range or an empty row draws a `DataWarning`.

        Args:
            table: A file, a frame or dicts, with every predictor under its name. Other columns are not read.
            horizon: Also give the risk before this time, or each of several. "all" gives the whole curve.
            contributions: Also give each input's share in the prediction.
            reading: How to read a file, as for `fit`.
        """
        return self.predictions(table, horizon=horizon, contributions=contributions, **reading).to_frame()

    def predictions(
        self, table: Table, *, horizon: Times = None, contributions: bool = False, **reading: Any
    ) -> Predictions:
        """As `predict`, in the form that a client gives, with the flagged rows."""
        frame = self._predictors(table, reading)
        predictions = self._predictions(frame, horizon, contributions)
        empty = _empty_rows(frame)
        others = {column: sorted(set(rows).difference(empty)) for column, rows in predictions.blank.items()}
        flags = replace(
            predictions, blank={column: rows for column, rows in others.items() if rows}
        ).warnings()
        if empty:
            flags.append(f"every predictor is blank, so the prediction is no one's own: {listed_rows(empty)}")
        _warn(flags)
        return predictions

    def whatif(
        self,
        *,
        do: Mapping[str, Cell] | None = None,
        given: Mapping[str, Condition] | None = None,
        target: str | None = None,
        patient: Table = None,
        counterfactual: bool = False,
        horizon: Times = None,
        seed: int = 0,
    ) -> Answer:
        """How a column is distributed in some patients, perhaps if some values were set.

        Args:
            do: Values to set. The answer then also has a `baseline` and a `difference`.
            given: Who is meant. For each column, a value, a list of levels or a `Between`.
            target: The column to ask about. By default, the outcome.
            patient: One patient's record, as a dict or a table of one row.
            counterfactual: Take what is given as what happened, and ask what would have.
            horizon: As for `predict`.
            seed: The same seed repeats an answer.
        """
        record = {} if patient is None else self._record(patient)
        conditions = {name: _plain(condition) for name, condition in (given or {}).items()}
        return self._answer(Question(target, conditions, _cells(do), record, counterfactual, seed, horizon))

    def sample(self, rows: int, *, do: Mapping[str, Cell] | None = None, seed: int = 0) -> pd.DataFrame:
        """So many `rows` of synthetic patients, with any values in `do` set. A `seed` repeats them."""
        frame, doubts = self._sample(rows, _cells(do), seed)
        _warn(doubts)
        return frame

    def fill(self, table: Table, *, seed: int = 0, **reading: Any) -> pd.DataFrame:
        """The `table`'s predictors with each blank estimated, and columns that say how surely."""
        from prognograph_core.whatif.filled_tables import with_filled

        frame = self._predictors(table, reading)
        return with_filled(frame, self._filled_cells(frame, seed))

    @abstractmethod
    def _predictions(self, frame: pd.DataFrame, horizon: Times, contributions: bool) -> Predictions: ...

    @abstractmethod
    def _answer(self, question: Question) -> Answer: ...

    @abstractmethod
    def _sample(self, rows: int, do: Mapping[str, Cell], seed: int) -> tuple[pd.DataFrame, list[str]]: ...

    @abstractmethod
    def _filled_cells(self, frame: pd.DataFrame, seed: int) -> list[FilledCell]: ...

    def _predictors(self, table: Table, reading: dict[str, Any]) -> pd.DataFrame:
        from prognograph.arguments import frame_of, missing_in
        from prognograph_core.columns.inputs import predictors_of

        missing = missing_in(reading)
        return predictors_of(frame_of(table, reading, self.schema.input_names), self.schema, missing)

    def _record(self, patient: Table) -> dict[str, Cell]:
        if isinstance(patient, Mapping):
            return _cells(patient)
        from prognograph.arguments import frame_of

        names = (*self.schema.node_names, *self.schema.sources)
        frame = frame_of(patient, {}, names)
        if len(frame) != 1:
            raise InputError(f"`patient=` takes one row, not {len(frame):,}")
        record = self.schema.split_row(_cells({name: frame[name].iloc[0] for name in names if name in frame}))
        if absent := [name for name in self.schema.predictor_names if name not in record]:
            _warn([f"the patient's record lacks {', '.join(absent)}, so that is taken as unknown."])
        return dict(record)


class Model(AnyModel):
    """A fitted outcome model with its causal graph, from `fit` or `load`. It draws itself in a notebook.

    Attributes:
        schema: Its predictors and outcome, with their types and levels.
        metrics: From cross-validation, each with a 95% interval.
        manifest: All that is recorded of how it was made and how well it did.
        verdict: Its report's `headline` and `points`, and whether it is `usable`. None in an older bundle.
        out_of_fold: Straight from `fit`, each row's prediction by a model that had not seen it. Never stored.
        name: Its name in the store that it was loaded from, or empty. So too `version`.
    """

    def __init__(self, bundle: Bundle, store: Store | None = None, name: str = "", version: str = "") -> None:
        self.manifest = bundle.manifest
        self.schema = bundle.manifest.columns
        self.metrics = bundle.manifest.metrics
        self.verdict = bundle.manifest.verdict
        self.out_of_fold: pd.DataFrame | None = None
        self.name = name
        self.version = version
        self._bundle = bundle
        self._store = store

    @property
    def graph(self) -> CausalGraph:
        return self._bundle.graph

    @property
    def report(self) -> Page | None:
        """The page that says how far to trust it, if its bundle has one."""
        return Page(self._bundle.report) if self._bundle.report else None

    def validate(
        self,
        table: Table,
        *,
        horizon: Names = None,
        compare: Names = None,
        threshold: Names = None,
        subgroups: Names = None,
        group: str | None = None,
        year: str | None = None,
        record: bool = False,
        **reading: Any,
    ) -> Validation:
        """Test the model on other patients, such as another hospital's. It needs the `train` extra.

        Args:
            table: Files or frames with the predictors, the outcome and any follow-up, coded as in training.
                Rows that it was fitted on are left out, or the `notes` say that they cannot be recognised.
            horizon: The times to validate at. By default the model's, or as far as follow-up goes.
            compare: Columns with an existing score or risk, to set beside the model.
            threshold: Risks at which one would act, such as 0.2 or "20%". By default, the model's.
            subgroups: More columns to report results by.
            group: A column of sites or patients, whose rows are alike. "none" if no patient has two.
            year: A column of years or dates, to report results by.
            record: Keep the result in the store that the model was loaded from, for servers to export.
            reading: How to read a file, as for `fit`.
        """
        from prognograph.arguments import frames_of, missing_in, names_of
        from prognograph_core.columns.inputs import without_declared
        from prognograph_trainer.cohort.names import names_identifier, names_period, names_site
        from prognograph_trainer.validation.validate import Request, validate

        store = self._store
        if record:
            if not store:
                raise InputError("`record=True` needs a model that was loaded from a store")
            store.check_writable(self.name)
        missing = missing_in(reading)
        request = Request(
            names_of(horizon), names_of(compare), names_of(threshold), names_of(subgroups), group, year
        )
        schema = self.schema
        names = [*schema.input_names, schema.outcome.name, *self.manifest.study.columns, *request.columns]
        frames = frames_of(
            table,
            reading,
            dict.fromkeys(names),
            lambda name: names_identifier(name) or names_site(name) or names_period(name),
        )
        tables = {name: without_declared(frame, schema, missing) for name, frame in frames.items()}
        found = validate(self._scorer, tables, self._fingerprints(), request, self._title)
        if record and store:
            return replace(
                found, recorded=store.record_validation(self.name, self.version, found.as_record())
            )
        return found

    def explain(self, patient: Table, *, label: str = "", **reading: Any) -> Page:
        """One page on one patient: the prediction, how sure it is, and what moves it. It needs `train`.

        Args:
            patient: A dict or a table of one row, with every predictor.
            label: Who it is, to print on the page.
            reading: How to read a file, as for `fit`.
        """
        from prognograph_core.columns.frames import frame_values
        from prognograph_trainer.report.patient import patient_page

        frame = self._predictors(patient, reading)
        if len(frame) != 1:
            raise InputError(f"an explanation is of one patient, not {len(frame):,}")
        return patient_page(self._scorer, self.schema.encode(frame_values(frame)), self._title, label)

    def save(self, store: Path | str, name: str) -> Path:
        """Add it to the folder `store` as the next version of `name`, and return that version's folder.

        A model's first usable version goes live. Others wait for `prognograph models promote`.
        """
        bundle = replace(self._bundle, fingerprints=self._fingerprints())
        models = Store(store)
        return models.path(name, models.publish(name, bundle))

    def __repr__(self) -> str:
        return f"<Model of {self.manifest.question}, from {len(self.schema.predictors)} predictors>"

    def _repr_html_(self) -> str:
        metrics = "".join(f"<li>{METRIC_NAMES[name]}: {value}</li>" for name, value in self.metrics.items())
        return (
            f"<p><b>{escape(repr(self)[1:-1])}</b></p>"
            f"<p>Cross-validated on {self.manifest.rows:,} rows, with 95% intervals:</p><ul>{metrics}</ul>"
            f"{self.graph.to_svg(self.schema.outcome.name)}<p>{EDGE_CAUTION}</p>"
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self._bundle, self._store, self.name, self.version)

    @property
    def _title(self) -> str:
        return f"Model {self.name}, version {self.version}" if self.name else "A Prognograph model"

    def _fingerprints(self) -> bytes:
        """A store keeps them beside the bundle."""
        if self._store:
            return self._store.fingerprints(self.name, self.version)
        return self._bundle.fingerprints or b""

    @cached_property
    def _scorer(self) -> Scorer:
        from prognograph_core.scoring.scorer import Scorer

        return Scorer(self._bundle)

    @cached_property
    def _network(self) -> CausalNetwork:
        from prognograph_core.whatif.network import CausalNetwork

        return CausalNetwork(self.name, self.version, self._bundle, self._scorer.run)

    def _predictions(self, frame: pd.DataFrame, horizon: Times, contributions: bool) -> Predictions:
        from prognograph_core.scoring.frames import score_frame

        return score_frame(self._scorer, frame, self.name, self.version, contributions, horizons_of(horizon))

    def _answer(self, question: Question) -> Answer:
        return self._network.ask(question)

    def _sample(self, rows: int, do: Mapping[str, Cell], seed: int) -> tuple[pd.DataFrame, list[str]]:
        import pandas as pd

        columns, doubts = self._network.sample(rows, do, seed)
        arrays = {
            name: cells if isinstance(cells, np.ndarray) else list(cells) for name, cells in columns.items()
        }
        return pd.DataFrame(arrays), doubts

    def _filled_cells(self, frame: pd.DataFrame, seed: int) -> list[FilledCell]:
        from prognograph_core.columns.frames import frame_values

        return self._network.fill(frame_values(frame), seed)


def load(store: Path | str, name: str, version: str | int | None = None) -> Model:
    """Read and verify a stored model.

    Args:
        store: The folder of models. The commands use `~/.prognograph/store` by default.
        name: The model's name.
        version: By default, the live one.
    """
    models = Store(store)
    version = models.live_version(name) if version is None else str(version)
    return Model(models.read(name, version), models, name, version)


def _empty_rows(frame: pd.DataFrame) -> list[int]:
    """Column by column, as the first few rule out nearly every row."""
    from prognograph_core.columns.frames import column_values

    rows = np.arange(len(frame))
    for _, column in frame.items():
        if not len(rows := rows[unknowns_of(column_values(column.iloc[rows]))]):
            break
    return list(map(int, rows))


def _warn(messages: Sequence[str]) -> None:
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=4)


def _cells(values: Mapping[str, Any] | None) -> dict[str, Cell]:
    return {name: plain_cell(value) for name, value in (values or {}).items()}


def _plain(condition: Any) -> Condition:
    if isinstance(condition, Between):
        return condition
    is_list = isinstance(condition, Collection) and not isinstance(condition, str)
    return [*map(plain_cell, condition)] if is_list else plain_cell(condition)
