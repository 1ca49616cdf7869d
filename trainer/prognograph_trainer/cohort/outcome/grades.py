"""Whether an outcome's classes have an order, by their names."""

import re
from collections.abc import Sequence

import numpy as np

from prognograph_trainer.statistics.sampling import Rows

_SCALES = [
    scale.split(", ")
    for scale in (
        "0, i, ii, iii, iv, v, vi",
        "none, no, absent, normal, minimal, slight, mild, moderate, moderately severe, marked, severe, "
        "very severe, life threatening, critical, fatal, dead, death",
        "none, very low, low, medium, moderate, intermediate, high, very high",
        "very poor, very bad, poor, bad, fair, average, good, very good, excellent",
        "much worse, worse, worsened, same, unchanged, no change, stable, better, improved, much better",
        "never, rarely, sometimes, often, usually, always",
        "strongly disagree, disagree, neutral, agree, strongly agree",
        "progressive disease, stable disease, partial response, complete response",
        "pd, sd, pr, cr",
    )
]
_PREFIX = re.compile(r"^(?:grade|stage|class|level|score|mrs|nyha|ecog|gos) ?")
_LEADING_NUMBER = re.compile(r"[<>≤≥=]* ?(-?\d+(?:\.\d+)?)")


def grades_of(levels: Sequence[str]) -> Rows | None:
    """Each level's rank, for three or more.

    >>> grades_of(["Mild", "None", "Severe"]).tolist(), grades_of(["NYHA IV", "NYHA I", "NYHA II"]).tolist()
    ([1, 0, 2], [2, 0, 1])
    >>> grades_of(["10-20", "2 - slight", "5"]).tolist(), grades_of(["home", "hospice", "ward"])
    ([2, 0, 1], None)
    """
    if len(levels) < 3:
        return None
    words = [_PREFIX.sub("", level.casefold().replace("_", " ")) for level in levels]
    numbers = [float(found[1]) for found in map(_LEADING_NUMBER.match, words) if found]
    words = [word.replace("-", " ") for word in words]
    on_scales = [[float(scale.index(word)) for word in words if word in scale] for scale in _SCALES]
    for positions in [numbers, *on_scales]:
        if len(set(positions)) == len(levels):
            return np.argsort(np.argsort(positions))
    return None
