"""What-if straight from the store, with DataFrames."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from prognograph_core.columns.cells import Cell
from prognograph_core.store import Store
from prognograph_core.whatif.network import CausalNetwork
from prognograph_core.whatif.questions import FilledCell

if TYPE_CHECKING:
    import pandas as pd


class StoredNetwork:
    """It has the client's `sample` and `fill`, and its `whatif` as `ask`."""

    def __init__(self, store: Store, model: str, version: str | None = None) -> None:
        version = version or store.live_version(model)
        self._network = CausalNetwork(model, version, store.read(model, version))
        self.schema, self.ask = self._network.schema, self._network.ask

    def sample(
        self, rows: int, do: Mapping[str, Cell] | None = None, seed: int = 0
    ) -> tuple["pd.DataFrame", list[str]]:
        import pandas as pd  # a question alone does not wait for it

        columns, warnings = self._network.sample(rows, do, seed)
        return pd.DataFrame(
            {name: cells if isinstance(cells, np.ndarray) else list(cells) for name, cells in columns.items()}
        ), warnings

    def fill(self, frame: "pd.DataFrame", seed: int = 0) -> list[FilledCell]:
        from prognograph_core.columns.frames import frame_values

        return self._network.fill(frame_values(frame, only=self.schema.predictor_names), seed)
