"""JSON over HTTP."""

import gzip
import json
import subprocess
from http.client import HTTPConnection

import jsonschema
import numpy as np
import openapi_spec_validator
import pytest

from calls import HTTP_INFER, HTTP_PREDICT, MODEL, http, json_tensors, scrape, total
from fuzzing import mutations
from patients import PREDICTORS, make_patients
from tools import tool


def test_curl_gets_grpcs_numbers_flags_and_contributions(server, client, model_name):
    table = make_patients(30, seed=4)[PREDICTORS]
    table.loc[3, "ward"] = "maternity"
    table.loc[5, "pressure"] = 1400
    table.loc[7, "age"] = np.nan
    body = f'{{"contributions": true, "patients": {table.to_json(orient="records", double_precision=15)}}}'
    url = f"{server.http_url}/v1/models/{model_name}/predict"
    reply = json.loads(subprocess.check_output([tool("curl"), "-sf", "--noproxy", "*", "-d", body, url]))
    expected = client.predict(model_name, table, contributions=True)
    assert (reply["model"], reply["version"], reply["question"]) == (model_name, "1", expected.question)
    found = reply["predictions"]
    assert tuple(found[0]["outputs"]) == expected.columns
    np.testing.assert_allclose([[*one["outputs"].values()] for one in found], expected.values, atol=1e-6)
    for kind in ("unseen_levels", "out_of_range", "blank"):
        flagged = {(column, row) for column, rows in getattr(expected, kind).items() for row in rows}
        assert {(column, row) for row, one in enumerate(found) for column in one[kind]} == flagged != set()
    for output, (baseline, parts) in expected.explanations.items():
        explanations = [one["explanations"][output] for one in found]
        assert explanations[0]["baseline"] == baseline
        np.testing.assert_allclose(
            [[*one["contributions"].values()] for one in explanations], parts, atol=1e-6
        )


def test_a_body_as_other_systems_write_it_means_the_same(server, client, patient):
    plain = json.dumps({"patients": [patient]}).encode()
    typed = patient | {"age": "71", "marker": "", "smoker": "Y", "died": 1}
    risk = client.predict(MODEL, patient)["p_1"][0]
    for body, headers in [
        (b"\xef\xbb\xbf" + plain + b"\r\n", {"Content-Type": "text/plain"}),
        (gzip.compress(plain), {"Content-Encoding": "gzip"}),
        (plain.replace(b"null", b"NaN"), {}),
        ({"patients": [typed, patient, dict(reversed(patient.items())) | {"smoker": 1}]}, {}),
    ]:
        for prediction in http(server, HTTP_PREDICT, body, headers)[1]["predictions"]:
            assert prediction["outputs"]["p_1"] == pytest.approx(risk, abs=1e-6)
    nested = json_tensors(patient, 2)
    nested["inputs"][0] |= {"shape": [2, 1], "data": [[71], [71]]}
    assert http(server, HTTP_INFER, nested)[1]["outputs"][1]["data"] == pytest.approx([risk] * 2, abs=1e-6)
    assert http(server, HTTP_PREDICT, {"patients": []})[1]["predictions"] == []


def test_malformed_requests_are_named(server, patient):
    def tensors(**changes):
        first, *others = json_tensors(patient, 2)["inputs"]
        return {"inputs": [first | changes, *others]}

    short = {name: cell for name, cell in patient.items() if name != "age"}
    for path, body, status, words in [
        (HTTP_PREDICT, b'{"patients": [SECRET', 400, "not JSON"),
        (HTTP_PREDICT, b'{"patients": [{"ward": "\xe9"}]}', 400, "UTF-8: invalid unicode"),
        (HTTP_PREDICT, b'{"patients": [{"age": 1, "age": 2}]}', 400, 'duplicate key "age"'),
        (HTTP_PREDICT, b"[" * 500_000, 400, "recursion limit"),
        (HTTP_PREDICT, patient, 400, "patients: Field required"),
        (HTTP_PREDICT, {"patients": patient}, 400, "must be a list of objects"),
        (HTTP_PREDICT, {"patients": [patient], "horizon": 5}, 400, "horizon: Extra inputs"),
        (HTTP_PREDICT, {"patients": [patient], "horizons": [5]}, 400, "has no horizon"),
        (HTTP_PREDICT, {"patients": [patient, short]}, 400, "as missing) in row 2"),
        (HTTP_PREDICT, {"patients": [patient | {"age": [1]}]}, 400, "must be a number, string"),
        (HTTP_PREDICT, {"patients": [patient | {"age": 10**400}]}, 400, "holds an infinity"),
        (HTTP_PREDICT, {"patients": [patient | {"age": a} for a in (1, True)]}, 400, "a boolean in row 2"),
        (HTTP_PREDICT, {"patients": [{}] * 100_001}, 413, "at most 100,000 rows"),
        (HTTP_INFER, tensors(shape=[2, 2]), 400, "must have the shape"),
        (HTTP_INFER, tensors(shape=[3]), 400, "does not hold the 3 FP64 values"),
        (HTTP_INFER, tensors(datatype="BF16"), 400, "has datatype 'BF16'"),
        (HTTP_INFER, tensors(name="ward"), 400, "'ward' is given twice"),
        (HTTP_INFER, tensors(data=None), 400, "either data or"),
        (HTTP_INFER, tensors() | {"outputs": [{"name": "p1"}]}, 400, "did you mean 'p_1'"),
        ("/v1/models/default-dyed/predict", {"patients": []}, 404, "did you mean 'default-died'"),
        (f"/v1/models/{MODEL}/versions/..%2F1", None, 404, "has no version"),
        (HTTP_PREDICT, None, 404, "/openapi.json lists the calls"),
    ]:
        found, reply = http(server, path, body)
        assert found == status and words in reply["error"] and "SECRET" not in reply["error"], reply


def test_a_large_body_is_refused_before_it_is_read_or_unpacked(server):
    connection = HTTPConnection(server.http_url.removeprefix("http://"), timeout=30)
    connection.request("POST", HTTP_PREDICT, headers={"Content-Length": str(2**25 + 1)})
    assert connection.getresponse().status == 413
    connection.close()
    headers = {"Content-Encoding": "gzip"}
    assert http(server, HTTP_PREDICT, gzip.compress(bytes(2**25 + 1), 1), headers)[0] == 413


def test_damaged_bytes_never_give_an_internal_error(server, patient):
    connection, statuses = HTTPConnection(server.http_url.removeprefix("http://"), timeout=30), set()
    text = json_tensors(patient, 1) | {"outputs": [{"name": "p_1", "parameters": {"binary_data": True}}]}
    binary = json.loads(json.dumps(text))
    binary["inputs"][0] |= {"data": None, "parameters": {"binary_data_size": 8}}
    header = json.dumps(binary).encode()
    for path, body, headers in [
        (HTTP_PREDICT, json.dumps({"patients": [patient] * 2, "contributions": False}).encode(), {}),
        (HTTP_INFER, json.dumps(text).encode(), {}),
        (HTTP_INFER, header + bytes(8), {"Inference-Header-Content-Length": str(len(header))}),
    ]:
        for mangled in mutations(body, 300):
            connection.request("POST", path, mangled, headers)
            with connection.getresponse() as reply:
                reply.read()
                statuses.add(reply.status)
    connection.close()
    assert {200, 400} <= statuses <= {200, 400, 413}


def test_the_openapi_document_is_valid_and_describes_every_reply(server, patient):
    document = http(server, "/openapi.json")[1]
    openapi_spec_validator.validate(document)
    bodies = {
        "predict": {"patients": [patient], "contributions": True},
        "infer": json_tensors(patient, 2) | {"outputs": [{"name": "p_1"}, {"name": "flagged"}]},
    }

    def check(value, part):
        schema = part["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": document["components"]})

    assert len(document["paths"]) == 16
    for path, operations in document["paths"].items():
        (operation,) = operations.values()
        body = bodies.get(path.rpartition("/")[2])
        status, reply = http(server, path.format(model=MODEL, version=1), body)
        assert status == 200
        check(reply, operation["responses"]["200"])
        if body:
            check(body, operation["requestBody"])
            check(
                http(server, path.format(model="none", version=1), body)[1], operation["responses"]["default"]
            )


def test_a_load_balancer_may_probe_with_head(server):
    connection = HTTPConnection(server.http_url.removeprefix("http://"), timeout=30)
    connection.request("HEAD", "/v2/health/ready")
    assert connection.getresponse().status == 200
    connection.close()


def test_calls_are_counted_with_grpcs(server, patient):
    before = scrape(server)
    http(server, HTTP_INFER, json_tensors(patient, 3))
    http(server, HTTP_PREDICT, {"patients": [{}]})
    after = scrape(server)
    for name, labels, rise in [
        ("requests_total", {"method": "ModelInfer", "status": "OK"}, 1),
        ("requests_total", {"method": "PredictPatients", "status": "INVALID_ARGUMENT"}, 1),
        ("predicted_rows_total", {}, 3),
    ]:
        counts = [total(samples, f"prognograph_{name}", model=MODEL, **labels) for samples in (before, after)]
        assert counts[1] - counts[0] == rise
