import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal

import grpc
import numpy as np
import pandas as pd
import pytest

import prognograph as pg
import prognograph_client as pc
from patients import make_patients
from prognograph.v1 import prognograph_pb2 as pb
from prognograph.v1 import prognograph_pb2_grpc
from prognograph_client.requests import Asked, batch_requests
from prognograph_core.graphs.graph import RELATIONS

MODEL = "default-died"


def test_a_large_frame_is_split_and_comes_back_in_order(client, store):
    table = make_patients(120_000, seed=3)
    table.loc[[5, 70_000], "ward"] = "maternity"
    table.index = table.index[::-1]
    found = client.predict(MODEL, table)
    pd.testing.assert_frame_equal(found.to_frame(), pg.load(store.root, MODEL).predict(table), atol=1e-6)
    assert found.to_frame().index.equals(table.index)
    assert found.unseen_levels == {"ward": [5, 70_000]}
    table.iloc[70_000, 0] = np.inf
    with pytest.raises(pc.InvalidInputError, match="'age' holds an infinity in row 70001"):
        client.predict(MODEL, table)


def test_long_text_makes_smaller_batches():
    requests = list(
        batch_requests(
            Asked("m", None, False, {}),
            pd.DataFrame({"notes": [f"{row} {'x' * 10_000}" for row in range(3000)]}),
        )
    )
    assert max(request.ByteSize() for _, request in requests) < 9 * 2**20
    assert sum(len(request.columns[0].coded_texts.codes) for _, request in requests) == 3000


def test_scalars_of_any_library_mean_the_same(client, patient):
    expected = client.predict(MODEL, patient).values
    for changes in [
        {"age": np.int64(71), "smoker": np.True_, "marker": np.nan},
        {"age": Decimal(71), "smoker": 1, "marker": pd.NA},
        {"age": np.float32(71), "smoker": "Yes", "marker": "NA", "ward": " Renal"},
    ]:
        np.testing.assert_array_equal(client.predict(MODEL, patient | changes).values, expected)
        np.testing.assert_allclose(
            client.predict(MODEL, [patient, patient | changes]).values[1:], expected, atol=1e-6
        )


def test_an_unseen_level_is_flagged_and_read_as_missing(client, patient):
    unseen, missing = (client.predict(MODEL, patient | {"ward": ward}) for ward in ("maternity", None))
    assert (unseen.unseen_levels, missing.unseen_levels) == ({"ward": [0]}, {})
    assert unseen["p_1"] == missing["p_1"] != client.predict(MODEL, patient)["p_1"]


def test_a_key_absent_from_one_dict_is_not_taken_as_missing(client, patient):
    short = {name: cell for name, cell in patient.items() if name != "age"}
    for rows in ([patient, short], [short, patient]):
        with pytest.raises(pc.InvalidInputError, match="only one of rows 1 and 2 has column 'age'"):
            client.predict(MODEL, rows)


def test_no_patients(client):
    for rows in ([], make_patients().head(0)):
        assert client.predict(MODEL, rows).values.shape == (0, 5)


def test_typed_errors(client, patient):
    with pytest.raises(pc.ModelNotFoundError, match="did you mean 'default-died'"):
        client.predict("default-dyed", patient)
    with pytest.raises(pc.InvalidInputError, match="'age' must hold one value"):
        client.predict(MODEL, patient | {"age": [60, 70]})
    with pytest.raises(pc.LimitExceededError):
        client.paths(MODEL, "age", limit=10**6)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pc.Client(address) as refused, pytest.raises(pc.ServerUnavailableError):
            refused.models()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        waiting = pc.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
        for rows in (patient, [patient]):
            with pytest.raises(pc.DeadlineExceededError):
                waiting.predict(MODEL, rows)


def test_models_and_graphs_arrive_whole(client, trained, model_name):
    bundle = trained[model_name].bundle
    outcome = bundle.manifest.columns.outcome.name
    assert pc.ModelSummary(model_name, "1", outcome, outcome) in client.models()
    described = client.describe(model_name)
    assert described.schema.model_dump() == bundle.manifest.columns.model_dump()
    assert (described.metrics, described.created) == (bundle.manifest.metrics, bundle.manifest.created)
    assert client.graph(model_name).model_dump() == bundle.graph.model_dump()
    for relation in RELATIONS:
        assert client.related(model_name, relation) == bundle.graph.related(relation, outcome)
        assert client.related(model_name, relation, "age") == bundle.graph.related(relation, "age")
    assert client.paths(model_name, "age") == bundle.graph.paths("age", outcome)


@contextmanager
def mocked(servicer):
    server = grpc.server(ThreadPoolExecutor(1))
    prognograph_pb2_grpc.add_PrognographServiceServicer_to_server(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield pc.Client(f"127.0.0.1:{port}")
    finally:
        server.stop(0)


def described(*predictors, unused=(), shadow=()):
    columns = [pb.Column(name=name, kind="COLUMN_KIND_NUMBER") for name in ("y", *predictors)]
    return pb.DescribeModelResponse(
        outcome=columns[0], predictors=columns[1:], unused_columns=unused, shadow_columns=shadow
    )


def test_only_what_the_model_or_its_shadow_reads_is_sent_and_a_promotion_fails_no_call():
    live, sent = ["a"], []

    class Listening(prognograph_pb2_grpc.PrognographServiceServicer):
        def DescribeModel(self, request, context):
            return described(*live, unused={"mrn", "b", "c"} - set(live), shadow=["a", "c"])

        def Predict(self, request, context):
            sent.append(set(request.row))
            if not set(live) <= sent[-1]:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no column")
            return pb.PredictResponse()

        def PredictBatch(self, request, context):
            sent.append({column.name for column in request.columns})
            return pb.PredictBatchResponse(outputs=[{"name": "p", "values": [0, 0]}])

        def PredictStream(self, messages, context):
            for message in messages:
                sent.append(set(message.request.row))
                yield pb.PredictStreamResponse(**{"response": {}} if sent[-1] else {"error": {"code": 3}})

        def WhatIf(self, request, context):
            sent.append(set(request.patient))
            return pb.WhatIfResponse()

    row = {"mrn": "SECRET", "a": 1, "b": 2, "c": 3, "y": 4}
    with mocked(Listening()) as client:
        client.predict("m", row)
        client.predict("m", [row, row])
        with pytest.raises(pc.InvalidInputError, match="unknown column 'name'"):
            client.predict("m", row | {"name": "SECRET"})
        bad, _ = client.predict_stream("m", [row | {"name": "SECRET"}, row], return_errors=True)
        assert "unknown column 'name'" in str(bad)
        client.whatif("m", pc.Question(patient=row))
        assert sent == [{"a", "c"}, {"a", "c"}, set(), {"a", "c"}, {"a", "y"}]
        live.append("b")
        client.predict("m", row)
        assert sent[-1] == {"a", "b", "c"}
        sent.clear()
        with pytest.raises(pc.InvalidInputError, match="no column"):
            client.predict("m", {"a": 1})
        assert sent == [{"a"}]


def test_a_promotion_midway_does_not_mix_two_versions():
    versions = iter("1222")

    class Promoting(prognograph_pb2_grpc.PrognographServiceServicer):
        def DescribeModel(self, request, context):
            return described("a")

        def PredictBatch(self, request, context):
            version, rows = next(versions), len(request.columns[0].numbers.values)
            return pb.PredictBatchResponse(
                version=version, outputs=[{"name": "p", "values": [int(version)] * rows}]
            )

    with mocked(Promoting()) as client:
        found = client.predict("m", pd.DataFrame({"a": np.zeros(30_000)}))
    assert found.version == "2" and (found["p"] == 2).all()


def test_the_asyncio_client_gives_the_same_answers_and_errors(server, client, patient):
    table = make_patients(70_000)

    async def rows():
        yield patient
        yield {}

    async def ask():
        async with pc.AsyncClient(server.address) as other:
            many = await asyncio.gather(*(other.predict(MODEL, patient) for _ in range(100)))
            assert {one["p_1"][0] for one in many} == {client.predict(MODEL, patient)["p_1"][0]}
            assert (
                (await other.predict(MODEL, table)).to_frame().equals(client.predict(MODEL, table).to_frame())
            )
            for name, *arguments in [
                ("models",),
                ("describe", MODEL),
                ("related", MODEL, "parents"),
                ("paths", MODEL, "age"),
            ]:
                assert await getattr(other, name)(*arguments) == getattr(client, name)(*arguments)
            assert (await other.graph(MODEL)).edges == client.graph(MODEL).edges
            good, bad = [reply async for reply in other.predict_stream(MODEL, rows(), return_errors=True)]
            assert good["p_1"] == many[0]["p_1"] and isinstance(bad, pc.InvalidInputError)
            table.iloc[60_000, 0] = np.inf
            await other.predict(MODEL, table)

    with pytest.raises(pc.InvalidInputError, match="'age' holds an infinity in row 60001"):
        asyncio.run(ask())


def test_an_unavailable_server_is_tried_again_and_a_refusal_is_not():
    codes = [grpc.StatusCode.UNAVAILABLE] * 2 + [
        grpc.StatusCode.OK,
        grpc.StatusCode.RESOURCE_EXHAUSTED,
        grpc.StatusCode.OK,
    ]

    class Flaky(prognograph_pb2_grpc.PrognographServiceServicer):
        def ListModels(self, request, context):
            if (code := codes.pop(0)) != grpc.StatusCode.OK:
                context.abort(code, "no")
            return pb.ListModelsResponse()

    with mocked(Flaky()) as client:
        assert client.models() == []
        with pytest.raises(pc.LimitExceededError):
            client.models()
