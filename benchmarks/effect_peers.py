"""DoWhy with EconML, as a command: FILE TREATMENT OUTCOME A,B. It prints an estimate and its seconds."""

import json
import sys
import time
import warnings

import pandas as pd
from dowhy import CausalModel
from econml.dml import CausalForestDML

warnings.simplefilter("ignore", FutureWarning)


def average_effect(table, treatment, outcome, confounders):
    """Cross-fitted and doubly robust, with EconML's own choice of models, and an interval."""
    model = CausalModel(table, treatment, outcome, common_causes=confounders)
    estimate = model.estimate_effect(
        model.identify_effect(proceed_when_unidentifiable=True),
        "backdoor.econml.dr.LinearDRLearner",
        confidence_intervals=True,
        method_params={"init_params": {"random_state": 0}, "fit_params": {}},
    )
    return float(estimate.value)


def individual_effects(table, treatment, outcome, confounders):
    forest = CausalForestDML(discrete_treatment=True, random_state=0)
    return forest.fit(table[outcome], table[treatment], X=table[confounders]).effect(table[confounders])


if __name__ == "__main__":
    file, treatment, outcome, confounders = sys.argv[1:]
    table, started = pd.read_csv(file), time.perf_counter()
    estimate = average_effect(table, treatment, outcome, confounders.split(","))
    print(json.dumps({"estimate": estimate, "seconds": time.perf_counter() - started}))
