"""A model beside an existing score that the table has as a column."""

from dataclasses import replace

import numpy as np

from prognograph_core.columns.cells import Coded, Floats, Values
from prognograph_core.columns.schema import Column
from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort.typed_table import MIN_ROWS
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.statistics.sampling import Rows

# A risk written as 0 or 1 was rounded, and would have no finite log loss.
_LEAST_RISK = 1e-3


def compared(evaluation: Evaluation, name: str, cells: Values, rows: Rows) -> tuple[Evaluation, list[str]]:
    """On those of the table's `rows` that have the score. Also notes on how it was read."""
    outcome = evaluation.outcome
    if outcome.width > 2:
        raise InputError("`compare=` is for an event's risk or a number, and this model has several classes")
    in_percent = not isinstance(cells, np.ndarray) and any("%" in str(cell) for cell in Coded.of(cells).cells)
    column = Column(name=name, kind="number", unit="%" if in_percent else "")
    score = column.encode(cells)[rows] / (100 if in_percent else 1)
    is_known = ~np.isnan(score)
    part = evaluation if is_known.all() else evaluation.subgroup(is_known)
    if part.outcome.sample.size < MIN_ROWS:
        raise InputError(f"comparing with {quoted(name)} takes {MIN_ROWS} rows that have it and an outcome")
    score = score[is_known]
    notes = [] if is_known.all() else [f"“{name}” is compared on the {len(score):,} rows that have it."]
    if not outcome.column.levels:
        return replace(part, others={name: score[:, None]}), [*notes, f"“{name}” is read as a prediction."]

    is_risk = score.min() >= 0 and score.max() <= 1 and bool(np.any(score % 1))
    if is_risk:
        risks = np.where(score % 1, score, score.clip(_LEAST_RISK, 1 - _LEAST_RISK))
        notes.append(
            f"“{name}” is read as a risk of the same "
            f"event{' by the same time' if outcome.durations() else ''}."
        )
    else:
        ranks = np.unique(score, return_inverse=True)[1]
        risks = (ranks + 1) / (ranks.max() + 2)
        notes.append(f"“{name}” is not a risk from 0 to 1, so only its ranking of patients is compared.")
    auc = part.outcome.discrimination(_as_predictions(risks, outcome.main_output))
    if auc and auc.high < 0.5:
        risks = 1 - risks
        notes.append(f"A higher “{name}” goes with fewer events, so it is turned round.")
    others = {name: _as_predictions(risks, outcome.main_output)}
    return replace(part, others=others, rankings=frozenset([] if is_risk else [name])), notes


def _as_predictions(risks: Floats, event: int) -> Floats:
    return np.column_stack([1 - risks, risks] if event else [risks, 1 - risks])
