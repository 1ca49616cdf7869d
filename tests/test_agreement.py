"""Every way of asking gives the same answer."""

import numpy as np
import pandas as pd
import pytest
import torch

from patients import PREDICTORS, make_patients, run
from prognograph_core.columns.frames import frame_values


@pytest.fixture
def table():
    table = make_patients(60, seed=9).astype({"smoker": object})
    table.loc[0, PREDICTORS] = None
    table.loc[1, "ward"] = "maternity"
    table.loc[2, "age"] = 1e12
    return table


def predict_file(table, path, *options):
    table.to_csv(path / "in.csv", index=False)
    run("predict", path / "in.csv", "--out", path / "out.csv", *options)
    return pd.read_csv(path / "out.csv")


def test_torch_the_command_and_the_server_agree(trained, store, server, client, model_name, table, tmp_path):
    model = trained[model_name]
    schema = model.cohort.schema
    expected = model.tuned.ensemble(torch.from_numpy(schema.encode(frame_values(table)))).numpy()
    records = table.to_dict("records")
    answers = [
        predict_file(table, tmp_path, "--model", model_name, "--store", store.root),
        predict_file(table, tmp_path, "--model", model_name, "--server", server.address),
        client.predict(model_name, table).to_frame(),
        client.predict(model_name, records).to_frame(),
        pd.concat([client.predict(model_name, record).to_frame() for record in records]),
    ]
    assert np.isfinite(expected).all() and expected[:, 0].std() > 0.03
    for answer in answers:
        assert tuple(answer.columns) == schema.output_names
        np.testing.assert_allclose(answer, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["default-died", "paper-died"])
def test_the_outcome_column_of_a_scored_file_changes_nothing(store, client, name, table, tmp_path):
    tables = [
        table,
        table.assign(died=1 - table["died"]),
        table.assign(died="?!"),
        table.drop(columns="died"),
    ]
    offline = [predict_file(each, tmp_path, "--model", name, "--store", store.root) for each in tables]
    served = [client.predict(name, each).to_frame() for each in tables]
    assert all(each.equals(offline[0]) for each in offline)
    assert all(each.equals(served[0]) for each in served)
