"""Call a server with tritonclient, whose protobuf names cannot share a process with the server's."""

import json
import sys

import numpy as np
import pandas as pd
from tritonclient import grpc, http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

address, url, model, file = sys.argv[1:]
table = pd.read_parquet(file)


def seen_by(triton, client, as_json, **form):
    inputs = []
    for name, cells in table.items():
        values = cells.fillna("").to_numpy(object) if name == "ward" else cells.to_numpy()[:, None]
        inputs.append(triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype)))
        inputs[-1].set_data_from_numpy(values, **form)
    plain = client.infer(model, inputs, request_id="r1")
    outputs = [triton.InferRequestedOutput(name, **form) for name in ("contributions", "flagged")]
    asked = client.infer(model, inputs, "1", outputs)
    try:
        client.infer(model, inputs[1:])
    except InferenceServerException as error:
        refusal = error.message()
    reply = plain.get_response(**as_json)
    unseen = reply["parameters"]["unseen_levels"]
    config = client.get_model_config(model, **as_json)
    return {
        "ready": [
            client.is_server_live(),
            client.is_server_ready(),
            client.is_model_ready(model),
            client.is_model_ready("none"),
        ],
        "server": client.get_server_metadata(**as_json)["name"],
        "inputs": [tensor["name"] for tensor in client.get_model_metadata(model, **as_json)["inputs"]],
        "types": [tensor["data_type"] for tensor in config.get("config", config)["input"]][-2:],
        "reply": [reply["id"], reply["model_version"]],
        "unseen": json.loads(unseen["string_param"] if as_json else unseen),
        "p_1": plain.as_numpy("p_1").tolist(),
        "contributions": asked.as_numpy("contributions").tolist(),
        "flagged": np.argwhere(asked.as_numpy("flagged")).tolist(),
        "refusal": refusal,
    }


over_http = http.InferenceServerClient(url.removeprefix("http://"))
json.dump(
    [
        seen_by(grpc, grpc.InferenceServerClient(address), {"as_json": True}),
        seen_by(http, over_http, {}),
        seen_by(http, over_http, {}, binary_data=False),
    ],
    sys.stdout,
)
