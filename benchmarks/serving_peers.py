"""Other servers, on loopback, running a bundle's `model.onnx`. Each runs in an environment of its own.

They take a tensor for each column, or the encoded rows as one tensor. Neither is checked or monitored.
"""

import asyncio
import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
HOST = "127.0.0.1"


def model_of(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    predictors = json.loads(Path(path).with_name("manifest.json").read_text())["schema"]["predictors"]
    codes = {
        column["name"]: {
            spelt: code
            for code, level in enumerate(column["levels"] or ["no", "yes"])
            for spelt in (level, level.encode())
        }
        for column in predictors
    }

    def run(tensors):
        if "inputs" not in tensors:
            columns = [
                [levels.get(cell, np.nan) for cell in tensors[name]]
                if isinstance(tensors[name][0], str | bytes)
                else tensors[name]
                for name, levels in codes.items()
            ]
            tensors = {"inputs": np.array(columns, np.float64).T}
        return np.hstack(session.run(None, tensors))

    return run


def free_port():
    with socket.create_server((HOST, 0)) as holder:
        return holder.getsockname()[1]


def announce(port, http_port=None):
    print(json.dumps({"address": f"{HOST}:{port}", "http_url": f"http://{HOST}:{http_port}"}), flush=True)
    os.dup2(2, 1)  # nobody reads what follows


def empty(_):
    server = grpc.server(ThreadPoolExecutor(8))
    handler = grpc.unary_unary_rpc_method_handler(lambda request, context: b"")
    server.add_registered_method_handlers("inference.GRPCInferenceService", {"ModelInfer": handler})
    port = server.add_insecure_port(f"{HOST}:0")
    server.start()
    announce(port)
    server.wait_for_termination()


def mlserver(path):
    import uvloop
    from mlserver import MLModel, MLServer, ModelSettings, Settings
    from mlserver.codecs import NumpyCodec
    from mlserver.types import InferenceResponse

    run = model_of(path)

    class Model(MLModel):
        async def predict(self, payload):
            outputs = run(
                {
                    own.name: own.data.root if own.datatype == "BYTES" else NumpyCodec.decode_input(own)
                    for own in payload.inputs
                }
            )
            return InferenceResponse(
                model_name=self.name, outputs=[NumpyCodec.encode_output("outputs", outputs)]
            )

    sys.modules[__name__].Model = Model  # MLServer imports it by name
    ports = {name: free_port() for name in ("grpc_port", "http_port", "metrics_port")}

    async def serve():
        announce(ports["grpc_port"], ports["http_port"])
        server = MLServer(Settings(host=HOST, parallel_workers=0, debug=False, **ports))
        await server.start([ModelSettings(name="m", implementation=Model)])

    uvloop.run(serve())


def kserve(path):
    import logging

    from kserve import InferOutput, InferResponse, Model, ModelServer
    from kserve.protocol.grpc.server import GRPCServer

    run, port, any_address = model_of(path), free_port(), grpc.aio.server

    class Predictor(Model):
        async def predict(self, payload, headers=None):
            outputs = run({own.name: own.as_numpy() for own in payload.inputs})
            tensor = InferOutput("outputs", list(outputs.shape), "FP64")
            tensor.set_data_from_numpy(outputs)
            return InferResponse(payload.id or "", self.name, [tensor], use_binary_outputs=True)

    def on_loopback(*arguments, **options):
        """KServe has no setting for its host."""
        server = any_address(*arguments, **options)
        bind = server.add_insecure_port
        server.add_insecure_port = lambda address: bind(f"{HOST}:{port}")
        return server

    announce(port)
    grpc.aio.server, model, owner = on_loopback, Predictor("m"), ModelServer()
    model.ready = True
    owner.register_model(model)
    logging.disable()  # its line for each request
    limits = dict.fromkeys(("grpc_max_send_message_length", "grpc_max_receive_message_length"), 2**23)
    asyncio.run(GRPCServer(port, owner.dataplane, owner.model_repository_extension, limits).start(4))


if __name__ == "__main__":
    _, name, path = sys.argv
    del sys.argv[1:]  # KServe reads them as it is imported
    {"empty": empty, "mlserver": mlserver, "kserve": kserve}[name](path)
