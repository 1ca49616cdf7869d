"""Predictions straight from the store, with no server."""

import pandas as pd

from prognograph_core.frames import frame_values
from prognograph_core.predictions import Predictions
from prognograph_core.runner import Runner
from prognograph_core.store import Store


def score(store: Store, model: str, frame: pd.DataFrame, version: str | None = None) -> Predictions:
    """Predict each row of a frame. Columns that the model does not read are passed over."""
    version = version or store.live_version(model)
    bundle = store.read(model, version)
    schema = bundle.manifest.columns
    inputs = schema.encode(frame_values(frame, only=schema.predictor_names))
    values = Runner(bundle.onnx_model).run(inputs)
    return Predictions(model, version, schema.output_names, values, schema.unseen_levels(inputs), frame.index)
