"""Turn the served model into ONNX, and prove that it still gives torch's answers."""

import io
import warnings
from collections.abc import Mapping

import numpy as np
import onnx
import torch
from torch import nn

from prognograph_core.columns.cells import Floats
from prognograph_core.scoring.runner import CURVE_NAME, INPUT_NAME, INTERVALS_NAME, OUTPUT_NAME, Runner
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.model import folded, trees
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.heads import HEADS
from prognograph_trainer.statistics.sampling import subsample

TOLERANCE = 1e-5
_CHECKED_ROWS = 500
_OPSET = 18
_JOINED, _WIDTHS = "outputs_and_curve", "output_widths"


class ExportError(RuntimeError):
    """The ONNX model does not match the torch one, so nothing was published."""


def export_onnx(ensemble: Ensemble, cohort: Cohort) -> bytes:
    schema, curve = cohort.schema, cohort.outcome.curve
    # The intervals of risks are an output of their own, so that `outputs` is the same in every format.
    ends = len(schema.outputs.extras) - 1 if schema.outcome.levels else 0
    widths = {
        OUTPUT_NAME: len(schema.output_names) - ends,
        INTERVALS_NAME: ends,
        CURVE_NAME: curve.causes * curve.intervals if curve else 0,
    }
    content = serialised(traced(ensemble, cohort.inputs.shape[1], sum(widths.values())), widths)
    check_export(content, ensemble, cohort)
    return content


def serialised(model: onnx.ModelProto, widths: Mapping[str, int]) -> bytes:
    """With its columns cut into outputs of these names and widths."""
    graph = model.graph
    widths = {name: width for name, width in widths.items() if width}
    if len(widths) > 1:
        rename_output(graph, OUTPUT_NAME, _JOINED)
        sizes = onnx.numpy_helper.from_array(np.array([*widths.values()], np.int64))
        graph.node.append(onnx.helper.make_node("Constant", [], [_WIDTHS], value=sizes))
        graph.node.append(onnx.helper.make_node("Split", [_JOINED, _WIDTHS], [*widths], axis=1))
        del graph.output[:]
        for name, width in widths.items():
            graph.output.append(
                onnx.helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, ["rows", width])
            )
    onnx.checker.check_model(model)
    content: bytes = model.SerializeToString()
    return content


def with_one_output(onnx_model: bytes) -> onnx.ModelProto:
    """The nodes as they were before `serialised`."""
    model = onnx.load_from_string(onnx_model)
    if len(model.graph.output) > 1:
        del model.graph.node[-2:]
        rename_output(model.graph, _JOINED, OUTPUT_NAME)
    return model


def rename_output(graph: onnx.GraphProto, old: str, new: str) -> None:
    for node in graph.node:
        node.output[:] = [new if name == old else name for name in node.output]


def traced(module: nn.Module, inputs: int, outputs: int) -> onnx.ModelProto:
    """Of a module from [rows, inputs] to [rows, outputs], both float64."""
    # Traced on zeros, so that no patient's row can end up in the file.
    example = torch.zeros(3, inputs, dtype=torch.double)
    file = io.BytesIO()
    has_trees = any(isinstance(part, trees.Trees) for part in module.modules())
    # The newer exporter adds seconds to every run, and writes this machine's paths into the model.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (example,),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_OPSET,
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_axes={INPUT_NAME: {0: "rows"}, OUTPUT_NAME: {0: "rows"}},
            custom_opsets={trees.DOMAIN: trees.OPSET} if has_trees else None,
            do_constant_folding=False,  # keeps W under its own name; onnxruntime folds as it loads
        )
    model = onnx.load_from_string(file.getvalue())
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = outputs
    for node in model.graph.node:
        node.ClearField("doc_string")
    _branch(model)
    return model


def _branch(model: onnx.ModelProto) -> None:
    """Turn the `AddIf` of a folded network into an `If`, which holds the nodes that only its sum needs."""
    nodes = list(model.graph.node)
    marker = next((node for node in nodes if node.domain == folded.DOMAIN), None)
    if marker is None:
        return
    condition, first, second = marker.input
    needed = {OUTPUT_NAME}
    outer: list[onnx.NodeProto] = []
    inner: list[onnx.NodeProto] = []
    for node in reversed(nodes):
        if needed.isdisjoint(node.output):
            inner.insert(0, node)
        else:
            outer.insert(0, node)
            needed.update([condition, first] if node is marker else node.input)

    def branch(name: str, before: list[onnx.NodeProto], operator: str, *inputs: str) -> onnx.GraphProto:
        result = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        last = onnx.helper.make_node(operator, inputs, [name])
        return onnx.helper.make_graph([*before, last], name, [], [result])

    choice = onnx.helper.make_node(
        "If",
        [condition],
        marker.output,
        then_branch=branch("with_blanks", inner, "Add", first, second),
        else_branch=branch("complete", [], "Identity", first),
    )
    del model.graph.node[:]
    model.graph.node.extend(choice if node is marker else node for node in outer)
    model.opset_import.remove(next(opset for opset in model.opset_import if opset.domain == folded.DOMAIN))


def check_export(onnx_model: bytes, ensemble: Ensemble, cohort: Cohort) -> None:
    """Compare on real rows, and on blank, extreme and unseen ones."""
    inputs = _probes(cohort)
    with torch.no_grad():
        check_agreement(onnx_model, inputs, ensemble(torch.from_numpy(inputs)).numpy(), cohort)


def check_agreement(onnx_model: bytes, inputs: Floats, expected: Floats, cohort: Cohort) -> None:
    """A number is held to its own spread."""
    runner = Runner(onnx_model)
    found = np.concatenate([runner.run(inputs[:1]), runner.run(inputs[1:])])
    errors = np.abs(found - expected) / HEADS[cohort.outcome.problem].error_unit(cohort.outcome, expected)
    if not cohort.outcome.column.levels:
        # The ends of an interval are rounded for whole numbers, and either side may round a tie its own way.
        errors[:, 2:] *= np.abs(found - expected)[:, 2:] != 1
    worst = np.max(errors)
    if not worst <= TOLERANCE:
        raise ExportError(f"ONNX and torch differ by {worst:.3g}, which is more than {TOLERANCE}")


def _probes(cohort: Cohort) -> Floats:
    real = cohort.inputs[subsample(np.arange(cohort.rows), _CHECKED_ROWS)]
    blanked = np.where(np.random.default_rng(0).random(real.shape) < 0.3, np.nan, real)
    columns = cohort.schema.predictors
    extreme = [1e300 if column.kind == "number" else len(column.levels) for column in columns]
    one_extreme = np.where(np.eye(len(columns), dtype=bool), extreme, real[0])
    return np.concatenate([real, blanked, one_extreme, np.full_like(real[:1], np.nan)])
