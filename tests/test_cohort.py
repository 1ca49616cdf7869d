import numpy as np
import pandas as pd
import pytest

from patients import PREDICTORS, cohort_of, make_patients
from prognograph_core.errors import InputError, LimitError
from prognograph_trainer.cohort import ColumnChoices, build_cohort
from prognograph_trainer.cohort.splits import assign_folds, evaluation_splits
from prognograph_trainer.nhefs import load_nhefs


@pytest.fixture
def table():
    return make_patients(200)[[*PREDICTORS, "died"]]


def kinds(cohort):
    return {column.name: column.kind for column in cohort.schema.predictors}


def test_each_column_is_typed_and_can_be_overridden(table):
    table["drug"] = np.resize([1, 2, 3, 4], 200)
    table["treated"] = np.resize(["Yes", "no ", "NO", "yes", "Yes"], 200)
    assert kinds(build_cohort(table, "died")) == {
        **dict.fromkeys(["age", "pressure", "marker", "noise", "drug"], "number"),
        **{"smoker": "boolean", "treated": "boolean", "ward": "category"},
    }
    drug = build_cohort(table, "died", ColumnChoices(categorical=("drug",))).schema.predictors[-2]
    assert drug.levels == ("1", "2", "3", "4")
    assert drug.encode([2.0, "2", " 2.0", None]).tolist()[:3] == [1, 1, 1]


def test_columns_with_nothing_to_teach_are_left_out_with_a_reason(table):
    table["site"] = 3
    table["half_age"] = table["age"] / 2
    table["record"] = np.random.default_rng(0).permutation(200) + 5000
    table["name"] = [f"patient {number}" for number in range(200)]
    table["seen"] = np.resize(["01/13/1997", "12/31/2002"], 200)
    cohort = build_cohort(table, "died")
    assert list(kinds(cohort)) == PREDICTORS
    reasons = {
        "site": "constant",
        "half_age": "same as age",
        "record": "identifier",
        "name": "identifier",
        "seen": "dates",
    }
    for name, reason in reasons.items():
        assert reason in cohort.predictors.notes[name]
    assert "record" in kinds(build_cohort(table, "died", ColumnChoices(features=("age", "record"))))


def test_rare_levels_stay_out_of_the_schema(table):
    table.loc[:3, "ward"] = "Dr Secret's private room"
    assert "Secret" not in build_cohort(table, "died").schema.model_dump_json()


def test_case_and_padding_do_not_make_levels_except_in_genotypes(table):
    table["sex"] = np.resize(["Male", "Male", "male ", "\uff2dALE", "Female"], 200)
    table["gene"] = np.resize(["AA", "Aa", "aa"], 200)
    sex, gene = build_cohort(table, "died").schema.predictors[-2:]
    assert sex.levels == ("Female", "Male")
    assert gene.levels == ("AA", "Aa", "aa")


def test_only_rows_without_an_outcome_are_dropped(table):
    table = table.astype({"smoker": object, "died": float})
    for row in range(200):
        table.iloc[row, row % 6] = None
    table.loc[:9, "died"] = None
    cohort = build_cohort(table, "died")
    assert (cohort.rows, cohort.notes) == (190, ("10 rows have no outcome and are left out.",))


@pytest.mark.parametrize(
    ("values", "outputs"),
    [
        ([1, 2], ("p_1", "p_2")),
        ([True, False], ("p_False", "p_True")),
        (["NO", "<30", ">30"], ("p_<30", "p_>30", "p_NO")),
        ([10, 9, 1], ("p_1", "p_9", "p_10")),
        ([0.5, 1.5, 2.5], ("prediction",)),
        (list(range(40)), ("prediction",)),
    ],
)
def test_kinds_of_outcome(table, values, outputs):
    table["died"] = np.resize(values, 200)
    assert build_cohort(table, "died").schema.output_names[: len(outputs) + 1] == (*outputs, "spread")


@pytest.mark.parametrize(
    ("column", "rows", "value", "words"),
    [
        ("age", [7], "clotted", "'age' holds numbers but row 8 is not a plain number"),
        ("age", slice(50, None), "(1.5)", "'age' holds numbers but row 51"),
        ("age", [7], np.inf, "'age' holds an infinity in row 8"),
        ("died", slice(None), 1, "needs two classes or values"),
        ("died", [1, 2], 7, "class '7' of the outcome 'died' has fewer than 3 patients"),
        ("died", slice(9, None), None, "needs 10 rows"),
    ],
)
def test_bad_cells_are_refused_by_name(table, column, rows, value, words):
    table = table.astype({column: object})
    table.loc[rows, column] = value
    with pytest.raises(InputError, match=words):
        build_cohort(table, "died")


@pytest.mark.parametrize(
    ("outcome", "choices", "words"),
    [
        ("Died", {}, "did you mean 'died'"),
        ("died", {"ignore": ("presure",)}, "did you mean 'pressure'"),
        ("died", {"features": ("age", "died")}, "cannot be in `features=`"),
        ("died", {"features": ("age",), "ignore": ("ward",)}, "not both"),
        ("died", {"numeric": ("ward",)}, "'ward' holds numbers but row 1"),
    ],
)
def test_bad_choices_are_refused_by_name(table, outcome, choices, words):
    with pytest.raises(InputError, match=words):
        build_cohort(table, outcome, ColumnChoices(**choices))


def test_too_wide_a_table_is_refused():
    with pytest.raises(LimitError, match="limit of 500 columns"):
        build_cohort(pd.DataFrame(np.eye(600).cumsum(0).T % 2 + np.arange(600)[:, None] / 7), "0")


def test_the_callers_table_is_not_changed(table):
    before = table.copy()
    build_cohort(table, "died")
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("seed", range(20))
def test_splits_part_the_rows_and_always_train_on_a_class_of_three(table, seed):
    table.loc[:2, "died"] = 2
    cohort = build_cohort(table, "died")
    splits = evaluation_splits(assign_folds(cohort, 3 + seed % 8, seed))
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(200))
    for split in splits:
        assert sorted([*split.train, *split.validation, *split.test]) == list(range(200))
        assert 2 in cohort.outcome.values[split.train]


def test_nhefs_has_its_published_counts():
    table = load_nhefs()
    assert table["sex"].value_counts().to_dict() == {"female": 830, "male": 799}
    assert table["exercise"].value_counts().to_dict() == {"much": 317, "moderate": 677, "little": 635}
    assert table["died"].sum() == 318


def test_nearly_empty_records_of_one_class_are_left_out_and_no_column_is_blamed():
    table = make_patients(600).astype({"smoker": float})
    stubs = table.index[table["died"] == 0][:80]
    table.loc[stubs, ["age", "pressure", "marker", "smoker", "ward"]] = None
    cohort = cohort_of(table)
    assert (
        cohort.rows == 520
        and not set(cohort.table_rows) & set(stubs)
        and "80 rows are nearly empty" in cohort.notes[0]
    )
    table.loc[stubs[::2], "died"] = 1
    assert cohort_of(table).rows == 600
