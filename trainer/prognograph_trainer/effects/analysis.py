"""From a table and a design to an effect, with its checks."""

import pandas as pd
from threadpoolctl import threadpool_limits

from prognograph_core.errors import InputError
from prognograph_trainer.effects.cautions import cautions
from prognograph_trainer.effects.design import Design
from prognograph_trainer.effects.fitting import Fit
from prognograph_trainer.effects.patients import Patients
from prognograph_trainer.effects.results import Analysis, Effect
from prognograph_trainer.effects.strategies import strategies


def estimate_effect(frame: pd.DataFrame, design: Design) -> Effect:
    """
    >>> trial = pd.DataFrame({"drug": ["no", "yes"] * 50, "pressure": [150, 140, 146, 138] * 25})
    >>> round(estimate_effect(trial, Design("drug", "pressure", randomised=True)).estimate, 1)
    -9.0
    """
    notes: list[str] = []
    patients = Patients.of(frame, design, notes)
    plans = strategies(design, [str(name) for name in frame.columns], notes)
    with threadpool_limits(1):  # the matrices are small, and a seed must repeat
        fits = [Fit(patients, strategy, notes) for strategy in plans]
        if design.per_patient and (len(fits) > 1 or not fits[0].models):
            raise InputError("effects by patient need one set of columns to adjust for: pass --adjust")
        analyses = tuple(
            Analysis(
                method=method,
                adjusted_for=() if method == "front-door" else columns,
                mediators=columns if method == "front-door" else (),
                assumes=assumes,
                contrasts=tuple(map(fit.contrast, range(1, len(patients.levels)))),
            )
            for fit, ((method, columns), assumes) in zip(fits, plans.items(), strict=True)
        )
        per_patient = fits[0].per_patient() if design.per_patient else None
    main, is_one = [analysis.contrasts[0].difference for analysis in analyses], len(analyses) == 1
    return Effect(
        estimate=main[0].estimate if is_one else None,
        low=min(own.low for own in main),
        high=max(own.high for own in main),
        method=analyses[0].method if is_one else "range over orientations",
        adjusted_for=tuple(dict.fromkeys(name for analysis in analyses for name in analysis.adjusted_for)),
        scale="risk difference" if patients.event else "difference of means",
        treatment=design.treatment,
        treated=patients.levels[1],
        control=patients.levels[0],
        outcome=design.outcome,
        event=patients.event,
        population=design.population,
        rows=len(patients.arms),
        warnings=tuple(dict.fromkeys(cautions(patients, analyses))),
        notes=tuple(dict.fromkeys(notes)),
        analyses=analyses,
        per_patient=per_patient,
    )
