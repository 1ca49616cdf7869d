"""What retraining holds for a person, and which of its patients it takes for new."""

import numpy as np
import pandas as pd
import pytest

from patients import PREDICTORS, make_patients
from prognograph_core.bundles.decisions import Decision, RetrainingEvidence
from prognograph_core.errors import InputError
from prognograph_core.scoring.runner import Runner
from prognograph_trainer.cohort.fingerprints import fingerprints
from prognograph_trainer.cohort.overlap import once_each
from prognograph_trainer.retraining.gate import Gate, unsettled_faults
from prognograph_trainer.retraining.intake import take_in


@pytest.fixture(scope="module")
def live(trained):
    return trained["default-died"].bundle


def gate(live, known=None, **tables):
    intake = take_in({"first": make_patients(), **tables}, live.manifest, known or live.fingerprints)
    return Gate(live, Runner(live.onnx_model).run, intake, intake.old)


def every(table, nth):
    return table.index % nth == 0


FAULTS = {
    "reversed": ({"smoker": lambda t: ~t["smoker"]}, "'no' and 'yes' swapped"),
    "swapped": ({"ward": lambda t: t["ward"].replace({"renal": "general", "general": "renal"})}, "swapped"),
    "two at once": ({"smoker": lambda t: ~t["smoker"], "pressure": lambda t: t["pressure"] * 1.15}, "seems"),
    "new assay": ({"pressure": lambda t: t["pressure"] * 1.15}, "measured another way"),
    "offset": ({"pressure": lambda t: t["pressure"] - 15}, "measured another way"),
    "misaligned": ({"pressure": lambda t: t["pressure"].to_numpy()[::-1]}, "wrong rows"),
    "mirrored": ({"pressure": lambda t: 280 - t["pressure"]}, "scale is reversed"),
    "not linked": ({"died": lambda t: t["died"] * every(t, 3)}, "fallen by more than the predictors"),
    "none linked": ({"died": 0}, "fallen"),
    "outcome reversed": ({"died": lambda t: 1 - t["died"]}, "swapped"),
    "a new code": ({"age": lambda t: t["age"].mask(every(t, 20), 999)}, "far outside"),
    "gone blank": ({"marker": np.nan}, "is blank for 100%"),
    "gone constant": ({"smoker": False}, "only one value"),
}


@pytest.mark.parametrize(("changes", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_laid_on_its_own_column_alone(live, changes, words):
    for seed in (1, 2):
        found = gate(live, second=make_patients(500, seed).assign(**changes)).faults()
        assert found.keys() == changes.keys() and all(words in reason for reason in found.values())


@pytest.mark.parametrize("column", ["age", "pressure", "marker", "smoker", "ward"])
@pytest.mark.parametrize("rows", [400, 3000])
def test_a_change_of_case_mix_passes(live, column, rows):
    """Patients are chosen by one column, which moves it by about 0.7 of a deviation."""
    pool = make_patients(10 * rows, seed=rows)
    ranks = pool[column].rank().fillna(len(pool) / 2)
    order = np.argsort(0.9 * ranks / ranks.std() + np.random.default_rng(0).gumbel(size=len(pool)))
    assert not gate(live, second=pool.iloc[order[-rows:]]).faults()


def test_a_file_for_each_ward_is_no_fault(live):
    assert not gate(live, **dict([*make_patients(900, seed=1).groupby("ward")])).faults()


def test_a_new_assay_is_named_among_older_patients(live):
    older = make_patients(900, seed=1).query("age > 56")
    assert list(gate(live, second=older.assign(pressure=older["pressure"] * 1.15)).faults()) == ["pressure"]


def test_a_jump_in_a_number_or_in_one_of_three_classes(trained):
    table = make_patients(400, seed=1)
    changes = {"stay": table["stay"] + 2.5, "grade": table["grade"].mask(every(table, 2), "c")}
    for outcome, values in changes.items():
        bundle = trained[f"default-{outcome}"].bundle
        assert not gate(bundle, second=table).faults()
        assert list(gate(bundle, second=table.assign(**{outcome: values})).faults()) == [outcome]


def test_an_accepted_assay_is_not_held_again_the_next_year(live):
    second, third = (make_patients(400, seed).eval("pressure = pressure * 1.3") for seed in (1, 2))
    learnt = gate(live, second=second).intake
    known = fingerprints(learnt.live_inputs, None, learnt.cohort.outcome.values)
    evidence = RetrainingEvidence(new_rows=400, accepted=("pressure",))
    history = [Decision(action="promoted", reason="", live="2", evidence=evidence)]
    next_year = gate(live, known, second=second, third=third)
    assert "pressure" in unsettled_faults(next_year, []) and not unsettled_faults(next_year, history)
    changed_again = gate(live, known, second=second, third=third.eval("pressure = pressure * 1.2"))
    assert "pressure" in unsettled_faults(changed_again, history)


def test_last_years_file_beside_a_cumulative_export_counts_once(live):
    both = pd.concat([make_patients(), make_patients(300, seed=1)]).sample(frac=1, random_state=0)
    intake = gate(live, cumulative=both).intake
    assert (len(intake.old), len(intake.new), intake.repeats) == (400, 300, 400)


def test_the_later_of_two_exports_wins_and_equals_must_agree(live):
    first = make_patients()
    updated = first.assign(died=first["died"] | every(first, 10))
    both = pd.concat([updated, make_patients(300, seed=1)])
    for tables in ({"a": first, "b": both}, {"b": both, "a": first}):
        kept, _ = once_each(tables, live.manifest)
        assert pd.concat(kept.values())["died"].sum() == both["died"].sum()
    with pytest.raises(InputError, match="a and b share 400 patients, but differ"):
        once_each({"a": first, "b": updated}, live.manifest)
    respelt = first.assign(died=first["died"].map({0: "0", 1: "1.0"}))
    assert once_each({"a": first, "b": respelt}, live.manifest)[1] == 400


def test_strangers_with_coarse_predictors_are_not_taken_for_copies(live):
    coarse = make_patients(900, seed=1)[[*PREDICTORS, "died"]].assign(pressure=1, marker=1, noise=1)
    coarse["age"] //= 5
    assert once_each({"a": coarse[:400], "b": coarse[400:]}, live.manifest)[1] == 0
    assert once_each({"a": coarse[:400], "b": coarse}, live.manifest)[1] == 400
    named = coarse.assign(patient_id=coarse.index)
    assert once_each({"a": named[:400], "b": named[::-1]}, live.manifest)[1] == 400


def test_outcomes_that_change_in_the_old_patients_are_checked_too(live):
    first = make_patients()
    intake = take_in(
        {"all": first.assign(died=first["died"] * every(first, 3))}, live.manifest, live.fingerprints
    )
    intake = intake.with_revised_as_new()
    assert list(Gate(live, Runner(live.onnx_model).run, intake, intake.old).faults()) == ["died"]
