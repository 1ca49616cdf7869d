"""What the reports of training and of validation both show."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.scoring.bands import threshold_name
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.report import breakdowns, figures
from prognograph_trainer.report.table_one import table_one
from prognograph_trainer.report.wording import outcome_in_words, time_unit


def results_of(
    manifest: Manifest, cohort: Cohort, evaluation: Evaluation, thresholds: Sequence[float]
) -> dict[str, Any]:
    """What `results.html` shows."""
    years = breakdowns.by_year(cohort, evaluation)
    subgroups = breakdowns.by_subgroup(manifest, cohort, evaluation)
    parts = breakdowns.titled(subgroups | {str(cohort.study.year): years})
    return {
        "manifest": manifest,
        "cohort": cohort,
        "evaluation": evaluation,
        "titles": {column.name: column.title for column in manifest.columns.columns},
        "question": outcome_in_words(manifest.columns.outcome, cohort.study),
        "model_label": figures.MODEL_LABEL,
        "min_rows": breakdowns.MIN_SHOWN_PATIENTS,
        "complete_share": np.mean(~np.isnan(cohort.inputs).any(axis=1)),
        "table_one": table_one(cohort),
        "curves": figures.curves_of(evaluation),
        "risk_groups": figures.risk_groups(evaluation, time_unit(cohort.study) or cohort.study.clock),
        "horizon_charts": figures.calibration_by_horizon(evaluation),
        "years": years,
        "subgroups": subgroups,
        "thresholds": [
            (threshold_name(t), found) for t, found in evaluation.at_thresholds(thresholds).items()
        ],
        "thresholds_by_subgroup": {
            threshold_name(t): [(name, part.at_thresholds([t])[t]) for name, part in parts]
            for t in thresholds
        },
    }
