"""Graph queries and what-if through a real server and the command, against the same offline."""

import asyncio
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import prognograph as pg
from calls import MODEL, refusal
from patients import PREDICTORS, make_patients, run, run_json
from prognograph.served import ServedModel
from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import AsyncClient, Between, InvalidInputError, LimitExceededError, Question
from prognograph_core.errors import InputError
from prognograph_core.graphs.orientations import equivalence_class
from prognograph_core.graphs.separation import separation
from prognograph_core.identification import identify
from test_released_store import STORES

QUESTION = Question(given={"age": Between(65), "ward": ["renal", "cardiac"]}, do={"smoker": False}, seed=3)


def test_graph_queries(client, store):
    graph = store.read(MODEL).graph
    assert client.equivalence_class(MODEL) == equivalence_class(graph) != graph == client.graph(MODEL)
    for given in ([], ["age"]):
        assert client.separation(MODEL, "pressure", given=given) == separation(
            graph, "pressure", "died", given
        )
    assert client.separation(MODEL, "noise").separated and not client.separation(MODEL, "pressure").separated
    for treatment, hidden in (("smoker", []), ("pressure", []), ("pressure", ["age"])):
        assert [client.identify(MODEL, treatment, unobserved=hidden)] == identify(
            graph, treatment, "died", hidden
        )


def test_every_model_answers_alike_offline_and_served(client, store, model_name, patient):
    network, frame = pg.load(store.root, model_name), make_patients(2500, seed=1)
    for question in (QUESTION, Question("pressure", do={"age": 50}, patient=patient, counterfactual=True)):
        assert client.whatif(model_name, question) == network.whatif(**vars(question))
    pd.testing.assert_frame_equal(
        client.sample(model_name, 50, {"ward": "renal"}, 1)[0],
        network.sample(50, do={"ward": "renal"}, seed=1),
    )
    pd.testing.assert_frame_equal(ServedModel(client, model_name).fill(frame), network.fill(frame), atol=1e-4)
    assert len(client.fill(model_name, frame)) == frame[PREDICTORS].isna().sum().sum()


def test_the_asyncio_client(server, client):
    async def ask():
        async with AsyncClient(server.address) as other:
            return await other.whatif(MODEL, QUESTION), await other.identify(MODEL, "smoker")

    assert asyncio.run(ask()) == (client.whatif(MODEL, QUESTION), client.identify(MODEL, "smoker"))


def test_refusals(client, stub):
    with pytest.raises(InvalidInputError, match="takes one of 'cardiac'"):
        client.whatif(MODEL, Question(do={"ward": "secret"}))
    with pytest.raises(LimitExceededError, match="at most"):
        client.sample(MODEL, 10**6)
    for given in ({}, {"age": {"over": 3}}, {"age": {"low": "x"}}, {"ward": [["a"]]}, {"age": []}):
        assert refusal(stub.WhatIf, pb.WhatIfRequest(model=MODEL, given=given))[0] == "INVALID_ARGUMENT"


def test_a_flood_of_heavy_queries_holds_up_no_prediction(start):
    server, patients = start("--max-queue", 30), make_patients(2000)[PREDICTORS]
    heavy = pb.SamplePatientsRequest(model=MODEL, rows=70_000)
    calls = [server.stub.SamplePatients.future(heavy) for _ in range(60)]
    assert len(server.client.predict(MODEL, patients)) == 2000 and server.client.predict(
        MODEL, patients.iloc[0]
    )
    assert not all(call.done() for call in calls)
    assert set(Counter(call.code().name for call in calls)) == {"OK", "RESOURCE_EXHAUSTED"}


def test_a_bundle_with_no_mechanisms_says_what_to_do():
    with pytest.raises(InputError, match=r"has no mechanisms\.onnx for what-if: train it again"):
        pg.load(STORES / "format-1-plain", "m").whatif()


def test_the_command(store, server, tmp_path):
    network = pg.load(store.root, MODEL)
    table = make_patients(30).assign(id=lambda own: "0" + own.index.astype(str))
    table.to_csv(tmp_path / "t.csv", index=False)
    offline, served = ["whatif", MODEL, "--store", store.root], ["whatif", MODEL, "--server", server.address]
    found = run_json(*served, "--given", "age>=65,ward=renal|cardiac", "--do", "smoker=no", "--seed", 3)
    assert (
        found == network.whatif(**vars(QUESTION)).model_dump(mode="json")
        and found["difference"]["p_1"]["high"] < 0
    )

    said = run(
        *offline, "--patient", tmp_path / "t.csv", "--row", 2, "--do", "age=200", "--counterfactual"
    ).stdout
    assert said.startswith("Warning: The value of 'age' is outside") and "would have been" in said

    run(*offline, "--fill", tmp_path / "t.csv", "--out", tmp_path / "filled.csv")
    filled = pd.read_csv(tmp_path / "filled.csv", dtype={"id": str})
    assert filled[PREDICTORS].notna().all().all() and filled["id"].tolist() == table["id"].tolist()
    assert filled["marker low"].notna().equals(table["marker"].isna())
    np.testing.assert_allclose(filled["marker"].mask(table["marker"].isna()), table["marker"])
    assert run_json(*served, "--sample", 7, "--out", tmp_path / "sample.csv")["rows"] == 7
