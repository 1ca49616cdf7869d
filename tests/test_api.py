"""`import prognograph as pg`, as a data scientist uses it."""

import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import typer
from sklearn import metrics as reference
from sksurv.metrics import cumulative_dynamic_auc
from sksurv.util import Surv

import prognograph as pg
from patients import PREDICTORS, make_patients, run, run_json
from prognograph_cli.main import app
from prognograph_cli.output import as_flags
from prognograph_trainer.simulate import simulate_years

SMALL = {"folds": 3, "kappa": 0.5, "baselines": "none"}
FRAMES = {
    "pandas": lambda t: t,
    "polars": pl.from_pandas,
    "lazy": lambda t: pl.from_pandas(t).lazy(),
    "arrow": pa.table,
}


@pytest.fixture(scope="module")
def model(store):
    return pg.load(store.root, "default-died")


def modules_after(code):
    script = f"import sys\nimport prognograph as pg\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_the_import_loads_nothing_and_the_client_waits_to_load_grpc():
    assert not modules_after("dir(pg)") & {"numpy", "torch", "grpc"}
    assert not modules_after("pg.Client, pg.AsyncClient, pg.fit, pg.load") & {"torch", "grpc"}


def test_only_fitting_loads_torch(store, patient, tmp_path):
    make_patients(200).to_csv(file := tmp_path / "t.csv", index=False)
    loaded = modules_after(
        f"""
for method in ("joint", "order", "pc", "ges", "hill-climb", "mmhc"):
    assert pg.discover({str(file)!r}, method=method, resamples=2).edges
pg.describe({str(file)!r}, "died"), pg.effect({str(file)!r}, "smoker", "died", adjust="age")
model = pg.load({str(store.root)!r}, "default-died")
model.validate({str(file)!r}).report, model.explain({patient!r})"""
    )
    assert "scipy" in loaded and not loaded & {"torch", "grpc"}


def test_python_and_the_command_give_the_same_bundle(tmp_path):
    table = simulate_years(300, 1, 0, seed=0).table
    table.to_csv(file := tmp_path / "t.csv", index=False)
    study = ["--time", "days", "--horizon", 365, "--ignore", "weight", "--folds", 3, "--kappa", 0.5]
    run("train", file, "--outcome", "died", *study, "--baselines", "none", "--store", tmp_path)
    run("predict", file, "--model", "t", "--store", tmp_path, "--out", tmp_path / "out.csv")
    fitted = pg.fit(
        pl.from_pandas(table), "died", time="days", horizon=365, ignore="weight", event=1, **SMALL
    )
    assert fitted.save(tmp_path, "t") == tmp_path / "t" / "2"
    for other in (pg.load(tmp_path, "t"), pg.load(tmp_path, "t", 2), pickle.loads(pickle.dumps(fitted))):
        assert (other.metrics, other.graph) == (fitted.metrics, fitted.graph)
        pd.testing.assert_frame_equal(other.predict(file), fitted.predict(table))
    pd.testing.assert_frame_equal(fitted.predict(table), pd.read_csv(tmp_path / "out.csv"))
    assert repr(fitted) == "<Model of died = 1 before days reaches 365, from 5 predictors>"


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_any_frame_is_bound_by_column_name(model, client, convert):
    table = make_patients(50, seed=1)
    expected, reordered = model.predict(table), convert(table.iloc[:, ::-1])
    pd.testing.assert_frame_equal(model.predict(reordered), expected)
    pd.testing.assert_frame_equal(client.predict("default-died", reordered).to_frame(), expected, atol=1e-6)
    with pytest.raises(pg.InputError, match="no column 'age'"):
        model.predict(convert(table.drop(columns="age")))


def test_one_patient_or_several_as_dicts(model, patient):
    expected = model.predict(pd.DataFrame([patient]))
    for given in (patient, [patient], pd.Series(patient)):
        pd.testing.assert_frame_equal(model.predict(given), expected)
    from_numpy = model.whatif(patient=pd.DataFrame([patient]), do={"age": np.int64(50)})
    assert from_numpy == model.whatif(patient=patient, do={"age": 50})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"ward": "attic"}, "'ward' has a level unseen"),
        ({"age": 900}, "far outside"),
        (dict.fromkeys(PREDICTORS), "blank"),
    ],
)
def test_a_doubtful_patient_draws_a_warning(model, patient, change, words):
    with pytest.warns(pg.DataWarning, match=f"{words}.*row 2") as caught:
        model.predict([patient, patient | change])
    assert caught[0].filename == __file__


def test_a_copy_to_another_store_can_still_be_retrained(model, tmp_path):
    model.save(tmp_path, "copy")
    decision = pg.retrain(tmp_path, "copy", [make_patients(), make_patients(12, seed=1)])
    assert (decision.action, decision.evidence.old_rows, decision.evidence.new_rows) == ("kept", 400, 12)


@pytest.mark.parametrize("outcome", ["died", "grade", "stay"])
def test_validation_agrees_with_scikit_learn(store, outcome):
    model, table = pg.load(store.root, f"default-{outcome}"), make_patients(900, seed=3)
    table[outcome] = table[outcome].mask(table.index < 10)
    found, predicted, truth = model.validate(table), model.predict(table)[10:], table[outcome][10:]
    assert found.rows == 890 and "10 rows have no outcome" in found.notes[0]
    if outcome == "stay":
        assert found.metrics["mse"].estimate == pytest.approx(
            reference.mean_squared_error(truth, predicted["prediction"])
        )
    else:
        assert found.metrics["log_loss"].estimate == pytest.approx(
            reference.log_loss(truth, predicted.filter(regex="^p_"))
        )
    assert "better than chance" in found.verdict.headline and "cross-validation." not in found.report.html


@pytest.mark.usefixtures("short_training")
def test_validation_weighs_the_lost_as_scikit_survival_does():
    model = pg.fit(simulate_years(600, 1, 0, seed=0).table, "died", time="days", horizon=365, **SMALL)
    simulated, random = simulate_years(3000, 1, 0, seed=1), np.random.default_rng(0)
    to_death, to_loss = random.exponential(1 / simulated.hazard), random.exponential(500, 3000)
    table = simulated.table.assign(days=np.minimum(to_death, to_loss), died=to_death < to_loss)
    times = Surv.from_arrays(table["died"] | (table["days"] == table["days"].max()), table["days"])
    _, expected = cumulative_dynamic_auc(times, times, model.predict(table)["p_1"], [365])
    assert model.validate(table).metrics["auc"].estimate == pytest.approx(expected, abs=1e-6)


def test_validation_shows_a_shift_and_refuses_other_classes(model, tmp_path):
    table = make_patients(2000, seed=3)
    fewer_deaths = table.assign(died=table["died"] * (table.index % 2))
    fewer_deaths.rename(columns=str.upper).to_csv(tmp_path / "other.csv", index=False)
    found = model.validate(tmp_path / "other.csv")
    assert found.calibration["p_1"]["intercept"].high < -0.5 and "risks are too high" in str(found)
    assert "Do not use it" in model.validate(table.assign(died=1 - table["died"])).verdict.headline
    assert "Too few events (0)" in model.validate(table.assign(died=0)).verdict.headline
    with pytest.raises(pg.InputError, match="has a class other than '0', '1'"):
        model.validate(table.assign(died=table["died"] + 1))
    with pytest.raises(pg.InputError, match="unknown column 'died'"):
        model.validate(table[PREDICTORS])


@pytest.mark.usefixtures("short_training")
def test_validation_leaves_out_the_patients_that_a_model_was_fitted_on(tmp_path):
    table = simulate_years(400, 2, 0, seed=0).table.sample(frac=1, random_state=0)
    fitted = pg.fit(table[:500], "died", time="days", horizon=365, year="year", **SMALL)
    fitted.save(tmp_path, "m")
    table.to_csv(tmp_path / "all.csv", index=False)
    expected = fitted.validate(table[500:])
    assert expected.rows == 300 and "fitted on" not in str(expected)
    for found in (fitted.validate(table), pg.load(tmp_path, "m").validate(tmp_path / "all.csv")):
        assert (found.rows, found.metrics) == (300, expected.metrics) and "500 rows match" in str(found)
    with pytest.raises(pg.InputError, match=r"500 rows match .* needs 10 others"):
        fitted.validate(table[:505])
    assert "cannot be recognised" in str(fitted.validate(table.drop(columns="year")))
    with pytest.raises(pg.InputError, match="table 1 has no column 'year'"):
        fitted.validate([table[:500].drop(columns="year"), table[500:]])


@pytest.mark.usefixtures("short_training")
def test_strangers_are_not_taken_for_a_models_own_patients(model):
    # A few of so many share a fingerprint by chance.
    assert model.validate(make_patients(60_000, seed=3)).rows == 60_000
    coarse = pg.fit(make_patients(), "died", features=["smoker", "ward"], **SMALL)
    found = coarse.validate(make_patients(seed=3))
    assert found.rows == 400 and "cannot be recognised" in found.report.html


def test_repeated_patients_widen_a_validations_intervals(model, tmp_path):
    once = make_patients(300, seed=3).assign(mrn=np.arange(300))
    pd.concat([once] * 4).to_csv(tmp_path / "visits.csv", index=False)
    single, repeated = (model.validate(table).metrics["auc"] for table in (once, tmp_path / "visits.csv"))
    assert repeated.high - repeated.low == pytest.approx(single.high - single.low, rel=0.05)


def test_describe_gives_every_column_a_role(tmp_path):
    table = make_patients(200).assign(
        mrn=np.arange(200) // 2, seen="2020-01-31", site=1, copy=lambda t: t["died"]
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    found = pg.describe(table, "died", ignore=["grade", "stay"])
    others = {"died": "outcome", "grade": "ignored", "stay": "ignored", "mrn": "group", "seen": "date"}
    assert found["role"].to_dict() == dict.fromkeys(PREDICTORS, "predictor") | others | {
        "site": "uninformative",
        "copy": "ignored",
    }
    assert found.loc["marker", "missing"] == table["marker"].isna().mean()
    assert "gives the outcome away" in found.loc["copy", "question"]
    assert pg.describe(table, features=["age", "mrn"]).loc["mrn", "role"] == "predictor"
    listed = run_json("describe", tmp_path / "t.csv", "--outcome", "died", "--ignore", "grade,stay")[
        "columns"
    ]
    assert {row["column"]: row["role"] for row in listed} == found["role"].to_dict()


@pytest.mark.parametrize(
    ("name", "values", "event"),
    [
        ("status", ["home", "ward"], "ward"),
        ("event_free", [1, 0], 0),
        ("died", [2, 1], 1),
        ("survived", [1, 0], 0),
        ("CNSR", [1, 0], 0),
    ],
)
def test_effect_and_fit_ask_the_same_about_an_unclear_event(name, values, event):
    table = make_patients()[["age", "smoker", "stay", "died"]]
    expected = pg.effect(table, "smoker", "died", randomised=True).estimate
    table[name] = np.array(values)[table.pop("died")]
    with pytest.raises(pg.InputError, match=f"say with `event=` which value of '{name}'"):
        pg.effect(table, "smoker", name, randomised=True)
    with pytest.raises(pg.InputError, match=f"say with `event=` which value of '{name}'"):
        pg.fit(table, name, time="stay", horizon=10)
    assert pg.effect(table, "smoker", name, randomised=True, event=event, control=0).estimate == expected > 0


def test_errors_name_keywords_in_python_and_flags_in_the_command(tmp_path):
    (file := tmp_path / "t.csv").write_text("Audit\na,2020\n1,2\n3,4\n")
    with pytest.raises(pg.InputError, match=r"pass its number to `header_row=`$"):
        pg.describe(file)
    assert run("describe", file, code=2).stderr.endswith("pass its number to --header-row\n")
    assert as_flags("`decimal='comma'`, `competing=True`, '--x'") == "--decimal comma, --competing, '--x'"
    with pytest.raises(TypeError, match="horizn"):
        pg.fit(make_patients(), "died", horizn=3)


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"features": []}, pg.InputError, "`features=` is empty"),
        ({"header_row": 0}, pg.InputError, "counts from 1"),
        ({"decimal": ","}, pg.InputError, "`decimal='comma'`"),
        ({"ignor": "age"}, TypeError, "^unexpected keyword argument 'ignor'"),
    ],
)
def test_a_mistaken_keyword_is_not_passed_over(keywords, error, words):
    with pytest.raises(error, match=words):
        pg.fit(make_patients(50), "died", **keywords)


def test_a_path_may_start_at_home(model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    make_patients(50).to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "g.dagitty").write_text("dag { a -> b }")
    model.report.save("~/report.html")
    model.save("~/store", "m")

    assert len(model.predict("~/new.csv")) == 50
    assert pg.read_graph("~/g.dagitty").nodes == ("a", "b")
    assert (tmp_path / "report.html").read_text() == model.report.html
    make_patients().to_csv(tmp_path / "old.csv", index=False)
    assert pg.retrain("~/store", "m", ["~/old.csv", tmp_path / "old.csv"]).evidence.new_rows == 0
    predict = ["predict", "~/new.csv", "--model", "m", "--store", "~/store", "--out", tmp_path / "new.csv"]
    assert "would overwrite the input" in run(*predict, code=2).stderr


def test_every_keyword_in_a_message_is_a_flag_and_no_flag_is_in_the_library():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for parameter in command.params for flag in parameter.opts}
    root = Path(__file__).parent.parent
    source = "".join(
        file.read_text() for top in ("api", "core", "trainer") for file in (root / top).rglob("*.py")
    )
    assert {f"--{name.replace('_', '-')}" for name in re.findall(r"`([a-z_]+)=", source)} - flags == {
        "--verbose"
    }
    assert not re.findall(r"(?<!-)--[a-z]{2,}", source)


@pytest.mark.parametrize(
    "function", [pg.fit, pg.retrain, pg.discover, pg.effect, pg.load, pg.Model.whatif, pg.Model.predict]
)
def test_a_docstring_names_every_argument(function):
    described = set(re.findall(r"(\w+)[,:] ", function.__doc__.split("Args:")[1]))
    assert set(inspect.signature(function).parameters) - {"self"} <= described
