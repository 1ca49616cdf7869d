"""Predictions for a DataFrame. The server, which does without pandas, calls the scorer itself."""

import pandas as pd

from prognograph_core.columns.frames import frame_values
from prognograph_core.scoring.horizons import Horizons
from prognograph_core.scoring.predictions import Explanation, Predictions
from prognograph_core.scoring.scorer import Scorer


def score_frame(
    scorer: Scorer,
    frame: pd.DataFrame,
    model: str = "",
    version: str = "",
    contributions: bool = False,
    horizons: Horizons | None = None,
) -> Predictions:
    """Columns that the model does not read are passed over. `model` and `version` label the result."""
    schema = scorer.schema
    inputs = schema.encode(frame_values(frame, only=schema.input_names))
    explanations = {}
    if contributions:
        baseline, values = scorer.explain(inputs)
        for index, output in enumerate(scorer.explained_outputs):
            table = pd.DataFrame(values[:, index], frame.index, schema.predictor_names)
            explanations[output] = Explanation(float(baseline[index]), table)
    unseen, far, blank = scorer.flags(inputs)
    names, outputs = scorer.named(scorer.run(inputs), horizons or {})
    return Predictions(
        model, version, names, outputs, unseen, frame.index, far, explanations, scorer.question, blank
    )
