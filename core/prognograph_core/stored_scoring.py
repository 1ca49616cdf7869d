"""Predictions straight from the store, with no server."""

import pandas as pd

from prognograph_core.columns.frames import frame_values
from prognograph_core.scoring.predictions import Explanation, Predictions
from prognograph_core.scoring.scorer import Scorer
from prognograph_core.store import Store


def score(
    store: Store, model: str, frame: pd.DataFrame, version: str | None = None, contributions: bool = False
) -> Predictions:
    """Predict each row of a frame. Columns that the model does not read are passed over."""
    version = version or store.live_version(model)
    scorer = Scorer(store.read(model, version))
    schema, explanations = scorer.schema, {}
    inputs = schema.encode(frame_values(frame, only=schema.predictor_names))
    if contributions:
        baseline, values = scorer.explain(inputs)
        for place, output in enumerate(scorer.explained_outputs):
            table = pd.DataFrame(values[:, place], frame.index, schema.predictor_names)
            explanations[output] = Explanation(float(baseline[place]), table)
    unseen, out_of_range = scorer.flags(inputs)
    return Predictions(
        model,
        version,
        schema.output_names,
        scorer.run(inputs),
        unseen,
        frame.index,
        out_of_range,
        explanations,
    )
