"""The stream, the Open Inference Protocol, contributions and flags."""

import json
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import containers
import prognograph as pg
from calls import INFER, MODEL, SERVICE, batch, refusal, tensors
from patients import PREDICTORS, make_patients, run_json
from prognograph.inference import inference_pb2 as oip
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import InvalidInputError
from prognograph_core.scoring.contributions import contributions


@pytest.fixture
def table():
    table = make_patients(40, seed=4)[PREDICTORS]
    table.loc[3, "ward"], table.loc[5, "pressure"], table.loc[6, "age"] = "maternity", 1400, -1
    return table


def test_a_stream_answers_in_order_and_outlives_a_bad_message(stub, client, patient):
    rows = [patient | {"age": "old" if number == 7 else 40 + number / 10} for number in range(300)]
    replies = list(
        stub.PredictStream(
            pb.PredictStreamRequest(id=str(n), request={"model": MODEL, "row": row})
            for n, row in enumerate(rows)
        )
    )
    assert [reply.id for reply in replies] == [str(number) for number in range(300)]
    assert (replies[7].error.code, replies[7].error.message) == (
        3,
        "column 'age' takes numbers but holds text",
    )
    assert all(
        replies[n].response == stub.Predict(pb.PredictRequest(model=MODEL, row=rows[n])) for n in (0, 8, 299)
    )

    streamed = client.predict_stream(MODEL, rows)
    assert [next(streamed)["p_1"][0] for _ in range(7)] == [r.response.outputs[1].value for r in replies[:7]]
    with pytest.raises(InvalidInputError, match="'age' takes numbers"):
        next(streamed)
    with pytest.raises(ZeroDivisionError):
        list(client.predict_stream(MODEL, (patient | {"age": 1 / n} for n in (1, 0))))


def test_tritonclient_works_unchanged(server, store, table, tmp_path):
    table = table.assign(age=table["age"].astype(np.int32), noise=table["noise"].astype(np.float32))
    table.to_parquet(tmp_path / "t.parquet")
    line = [
        sys.executable,
        Path(__file__).with_name("triton_caller.py"),
        server.address,
        server.http_url,
        MODEL,
        tmp_path / "t.parquet",
    ]
    seen, binary_over_http, json_over_http = json.loads(subprocess.check_output(line))
    assert binary_over_http == json_over_http == seen
    expected = pg.load(store.root, MODEL).predictions(table, contributions=True)
    np.testing.assert_allclose(seen.pop("p_1"), expected["p_1"], atol=1e-6)
    np.testing.assert_allclose(
        np.array(seen.pop("contributions"))[:, 1], expected.explanations["p_1"][1], atol=1e-6
    )
    assert "no column 'age'" in seen.pop("refusal")
    assert seen == {
        "ready": [True, True, True, False],
        "server": "prognograph",
        "inputs": PREDICTORS,
        "reply": ["r1", "1"],
        "unseen": ["ward"],
        "flagged": [[3, 4], [5, 1], [6, 0]],
        "types": ["TYPE_STRING", "TYPE_FP64"],
    }


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_typed_tensors_get_typed_replies(channel, client, patient, rows):
    infer = channel.unary_unary(
        f"/{INFER}", oip.ModelInferRequest.SerializeToString, oip.ModelInferResponse.FromString
    )
    reply = infer(tensors(patient, rows, raw=False))
    assert [(output.name, output.shape) for output in reply.outputs] == [
        (n, [rows]) for n in ("p_0", "p_1", "spread", "low", "high")
    ]
    assert list(reply.outputs[1].contents.fp64_contents) == pytest.approx(
        [client.predict(MODEL, patient)["p_1"][0]] * rows, abs=1e-6
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda r: r.inputs[0].shape.append(2), "must have the shape"),
        (lambda r: r.inputs[0].shape.__setitem__(0, 3), "does not hold the 3 FP64 values"),
        (lambda r: setattr(r.inputs[0], "datatype", "BF16"), "has datatype 'BF16'"),
        (lambda r: r.raw_input_contents.pop(), "6 inputs, but 5 raw contents"),
        (lambda r: r.raw_input_contents.__setitem__(4, b"\1\0\0\0\xff" * 2), "not UTF-8"),
        (lambda r: r.outputs.add(name="p1"), "did you mean 'p_1'"),
    ],
)
def test_bad_tensors(channel, patient, spoil, words):
    request = tensors(patient, 2, raw=True)
    spoil(request)
    code, details = refusal(channel.unary_unary(f"/{INFER}"), request.SerializeToString())
    assert code == "INVALID_ARGUMENT" and words in details


def test_contributions_are_shapley_values_when_inputs_interact_in_pairs():
    def model(inputs):
        x = np.nan_to_num(inputs, nan=0.3)
        return (x @ [1, 2, 3, 0] + x[:, 0] * x[:, 2] - x[:, 1] * x[:, 3])[:, None]

    row, exact = np.array([0.5, -1.0, 2.0, 4.0]), np.zeros(4)
    for order in permutations(range(4)):
        known = np.full((1, 4), np.nan)
        for column in order:
            before = model(known)
            known[0, column] = row[column]
            exact[column] += (model(known) - before).item() / 24
    np.testing.assert_allclose(contributions(model, row[None], 1).values[0, 0], exact)


def test_contributions_add_up_and_agree_everywhere(store, client, model_name, table):
    offline = pg.load(store.root, model_name).predictions(table, contributions=True)
    answers = [client.predict(model_name, rows, contributions=True) for rows in (table, table.iloc[2])]
    np.testing.assert_allclose(answers[0].to_frame(), offline.to_frame(), atol=1e-5)
    np.testing.assert_allclose(answers[1].to_frame(), offline.to_frame()[2:3], atol=1e-5)
    for output, (baseline, parts) in offline.explanations.items():
        np.testing.assert_allclose(baseline + parts.sum(axis=1), offline[output], atol=1e-5)
        assert (parts.to_numpy()[table.isna()] == 0).all()
        assert parts["age"].abs().mean() > 3 * parts["noise"].abs().mean() or "paper" in model_name


def test_the_client_cuts_contributions_to_the_servers_limit(stub, client, patient):
    request = batch(patient, rows=2000)
    request.contributions = True
    assert refusal(stub.PredictBatch, request) == (
        "RESOURCE_EXHAUSTED",
        "contributions take at most 10,000 cells in a request, not 12,000",
    )
    assert client.predict(MODEL, [patient] * 2000, contributions=True).explanations[
        "p_1"
    ].contributions.shape == (2000, 6)


def test_absurd_values_are_flagged_and_ordinary_ones_are_not(store, client, table, tmp_path):
    for found in (client.predict(MODEL, table), pg.load(store.root, MODEL).predictions(table)):
        assert (found.unseen_levels, found.out_of_range) == ({"ward": [3]}, {"age": [6], "pressure": [5]})
    assert client.predict(MODEL, table.iloc[5]).out_of_range == {"pressure": [0]}
    assert sum(map(len, client.predict(MODEL, make_patients(5000, seed=8)).out_of_range.values())) < 15
    table.to_csv(tmp_path / "t.csv", index=False)
    options = ["--model", MODEL, "--out", tmp_path / "o.csv", "--store", store.root, "--contributions"]
    assert run_json("predict", tmp_path / "t.csv", *options)["out_of_range"] == {"age": [7], "pressure": [6]}
    assert "p_1 from age" in pd.read_csv(tmp_path / "o.csv")


def test_grpcurl_works_through_reflection(server, client, patient):
    def call(method, body):
        return json.loads(
            containers.output("grpcurl", "-plaintext", "-d", json.dumps(body), server.address, method)
        )

    assert {SERVICE, "inference.GRPCInferenceService"} <= set(
        containers.output("grpcurl", "-plaintext", server.address, "list").split()
    )
    reply = call(f"{SERVICE}/Predict", {"model": MODEL, "row": patient})
    assert reply["outputs"][1] == {"name": "p_1", "value": client.predict(MODEL, patient)["p_1"][0]}
    assert call("inference.GRPCInferenceService/ModelReady", {"name": MODEL}) == {"ready": True}
