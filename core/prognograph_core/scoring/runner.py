"""Run `model.onnx`."""

import os
from typing import Any, Literal

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError

# onnxruntime reads this once, as it loads, and otherwise sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

INPUT_NAME = "inputs"
OUTPUT_NAME = "outputs"
INTERVALS_NAME = "intervals"
CURVE_NAME = "incidence"
_CUDA = "CUDAExecutionProvider"
# On a CPU, a chunk's activations should stay in cache.
_CHUNK_ROWS = {"cpu": 256, "cuda": 8192}


def check_device(device: Literal["cpu", "cuda"]) -> None:
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise InputError(
            "CUDA needs onnxruntime-gpu: install the server-gpu extra in an environment of its own"
        )


def onnx_session(onnx_model: bytes, device: Literal["cpu", "cuda"] = "cpu") -> Any:
    check_device(device)
    if device == "cuda":
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more threads spin while idle
    options.log_severity_level = 3
    # TF32 arithmetic would put a GPU's answers about 1e-3 from the CPU's.
    provider = (_CUDA, {"use_tf32": 0}) if device == "cuda" else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(onnx_model, options, providers=[provider])
    # A provider that fails to load, or later to run, is replaced by the CPU with no error.
    session.disable_fallback()
    if device == "cuda" and _CUDA not in session.get_providers():
        raise InputError("CUDA did not load: check the GPU, its driver, and the CUDA and cuDNN libraries")
    return session


class Runner:
    """An ONNX session that threads may share."""

    def __init__(self, onnx_model: bytes, device: Literal["cpu", "cuda"] = "cpu") -> None:
        self._arguments = onnx_model, device
        self._session = onnx_session(onnx_model, device)
        self._chunk_rows = _CHUNK_ROWS[device]
        self._names = [output.name for output in self._session.get_outputs()]
        self._outputs = sum(output.shape[1] for output in self._session.get_outputs())

    def __reduce__(self) -> tuple[object, ...]:
        """A session cannot be pickled, and scikit-learn's estimators must be."""
        return Runner, self._arguments

    def run(self, inputs: Floats) -> Floats:
        """Map encoded [rows, predictors] to [rows, the schema's outputs and then any curve]."""
        if 0 < len(inputs) <= self._chunk_rows:
            parts: list[Floats] = self._session.run(self._names, {INPUT_NAME: inputs})
            return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        outputs = np.empty((len(inputs), self._outputs))
        for start in range(0, len(inputs), self._chunk_rows):
            rows = slice(start, start + self._chunk_rows)
            outputs[rows] = self.run(inputs[rows])
        return outputs
