"""A model that a server holds."""

from collections.abc import Mapping

import pandas as pd

from prognograph.model import AnyModel
from prognograph_client import Client
from prognograph_core.columns.cells import Cell
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.scoring.horizons import Times
from prognograph_core.scoring.predictions import Predictions
from prognograph_core.whatif.questions import Answer, FilledCell, Question

_TABLE_SECONDS = 3600  # the deadline of a call that sends a whole table


class ServedModel(AnyModel):
    """It keeps to the version that it was opened at."""

    def __init__(self, client: Client, name: str, version: str | None = None) -> None:
        described = client.describe(name, version=version)
        self.schema = described.schema
        self._client = client
        self._name = name
        self._version = described.version

    @property
    def graph(self) -> CausalGraph:
        return self._client.graph(self._name, version=self._version)

    def _predictions(self, frame: pd.DataFrame, horizon: Times, contributions: bool) -> Predictions:
        return self._client.predict(
            self._name,
            frame,
            _TABLE_SECONDS,
            version=self._version,
            horizon=horizon,
            contributions=contributions,
        )

    def _answer(self, question: Question) -> Answer:
        return self._client.whatif(self._name, question, version=self._version)

    def _sample(self, rows: int, do: Mapping[str, Cell], seed: int) -> tuple[pd.DataFrame, list[str]]:
        return self._client.sample(self._name, rows, do, seed, version=self._version)

    def _filled_cells(self, frame: pd.DataFrame, seed: int) -> list[FilledCell]:
        return self._client.fill(self._name, frame, seed, _TABLE_SECONDS, version=self._version)
