"""Write `mechanisms.onnx`, and prove that it gives the regressions' answers."""

from collections.abc import Sequence

import numpy as np
import onnx
import onnx.parser

from prognograph_core.whatif.mechanisms import (
    AT_HORIZONS,
    DESCRIPTION,
    HORIZONS_KEY,
    METADATA_KEY,
    AtHorizon,
    Mechanism,
    Mechanisms,
)
from prognograph_trainer.mechanisms.fitting import FittedMechanism
from prognograph_trainer.model.export import ExportError

_TOLERANCE = 1e-3  # in logits or deviations, for float32 sums in another order

# One small graph serves every node, which cuts its own parameters out of flat tables.
_CUT = """
    {name}_start = Gather({name}_starts, node)
    {name}_end = Gather({name}_ends, node)
    {name}_shape = Gather({name}_shapes, node)
    {name}_flat = Slice({name}_table, {name}_start, {name}_end)
    {name} = Reshape<allowzero = 1>({name}_flat, {name}_shape)
"""
_GRAPH = """
<ir_version: 8, opset_import: ["" : 18]>
mechanisms (int64 node, int64[1] members, float[m, p, n] parents) => (float[drawn, k, n] outputs)
<float one = {1}, int64[1] zero = {0}>
{
    CUTS
    offsets = MatMul(mix, parents)
    distances = Abs(offsets)
    nearness = Sub(one, distances)
    hats = Relu(nearness)
    factors = Concat<axis = 1>(parents, hats)
    left_factors = Gather<axis = 1>(factors, left)
    right_factors = Gather<axis = 1>(factors, right)
    terms = Mul(left_factors, right_factors)
    drawn_weights = Slice(weights, zero, members)
    outputs = MatMul(drawn_weights, terms)
}
"""


def export_mechanisms(
    fitted: Sequence[FittedMechanism], nodes: Sequence[Mechanism], horizons: Sequence[AtHorizon]
) -> bytes:
    """`fitted` has the weights of the `nodes`, and then of the outcome at the `horizons`."""
    tables: dict[str, list[np.ndarray]] = {
        # With one hat more, as onnxruntime cannot multiply by an empty matrix.
        "mix": [np.pad(node.basis.mix, [(0, 1), (0, 0)]).astype(np.float32) for node in fitted],
        "left": [node.basis.left.astype(np.int64) for node in fitted],
        "right": [node.basis.right.astype(np.int64) for node in fitted],
        "weights": [node.weights.astype(np.float32) for node in fitted],
    }
    model = onnx.parser.parse_model(
        _GRAPH.replace("CUTS", "".join(_CUT.format(name=name) for name in tables))
    )
    for name, arrays in tables.items():
        ends = np.cumsum([0, *(array.size for array in arrays)], dtype=np.int64)[:, None]
        shapes = np.array([array.shape for array in arrays], np.int64)
        parts = {
            "table": np.concatenate(arrays, axis=None),
            "starts": ends[:-1],
            "ends": ends[1:],
            "shapes": shapes,
        }
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(a, f"{name}_{part}") for part, a in parts.items()
        )
    metadata = {METADATA_KEY: DESCRIPTION.dump_json(tuple(nodes)).decode()}
    if horizons:
        metadata[HORIZONS_KEY] = AT_HORIZONS.dump_json(tuple(horizons)).decode()
    onnx.helper.set_model_props(model, metadata)
    onnx.checker.check_model(model)
    content: bytes = model.SerializeToString()
    _check(Mechanisms(content), fitted)
    return content


def _check(mechanisms: Mechanisms, fitted: Sequence[FittedMechanism]) -> None:
    for node, (mechanism, basis, weights, probes) in enumerate(fitted):
        inputs = [
            fitted[p].mechanism.coding.as_parent(states)
            for p, states in zip(mechanism.parents, probes, strict=True)
        ]
        last = len(mechanisms.nodes) - 1
        exported = mechanisms if node <= last else mechanisms.at_horizon(node - last - 1)
        found = exported.outputs(min(node, last), list(probes[:, None]), len(weights))
        if not np.allclose(found, weights @ basis(inputs, probes.shape[1]), _TOLERANCE, _TOLERANCE):
            raise ExportError(f"mechanisms.onnx differs from the regression of node {node}")
