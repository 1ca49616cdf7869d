"""Call a server with tritonclient, whose protobuf names cannot share a process with the server's."""

import json
import sys

import numpy as np
import pandas as pd
from tritonclient import grpc as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

address, model, file = sys.argv[1:]
client, table, inputs = triton.InferenceServerClient(address), pd.read_parquet(file), []
for name, cells in table.items():
    values = cells.fillna("").to_numpy(object) if name == "ward" else cells.to_numpy()[:, None]
    inputs.append(triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype)))
    inputs[-1].set_data_from_numpy(values)
plain = client.infer(model, inputs, request_id="r1")
asked = client.infer(
    model, inputs, "1", [triton.InferRequestedOutput(name) for name in ("contributions", "flagged")]
)
try:
    client.infer(model, inputs[1:])
except InferenceServerException as error:
    refusal = [error.status(), error.message()]
json.dump(
    {
        "ready": [
            client.is_server_live(),
            client.is_server_ready(),
            client.is_model_ready(model),
            client.is_model_ready("none"),
        ],
        "server": client.get_server_metadata().name,
        "inputs": [tensor.name for tensor in client.get_model_metadata(model).inputs],
        "reply": [plain.get_response().id, plain.get_response().model_version],
        "unseen": json.loads(plain.get_response().parameters["unseen_levels"].string_param),
        "p_1": plain.as_numpy("p_1").tolist(),
        "contributions": asked.as_numpy("contributions").tolist(),
        "flagged": np.argwhere(asked.as_numpy("flagged")).tolist(),
        "refusal": refusal,
    },
    sys.stdout,
)
