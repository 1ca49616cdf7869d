"""Turn the served model into ONNX, and prove that it still gives torch's answers."""

import io
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from prognograph_core.columns.cells import Floats
from prognograph_core.scoring.runner import INPUT_NAME, OUTPUT_NAME, Runner
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.model.ensemble import Ensemble
from prognograph_trainer.model.heads import HEADS
from prognograph_trainer.statistics.sampling import subsample

TOLERANCE = 1e-5
_CHECKED_ROWS = 500
_OPSET = 18


class ExportError(RuntimeError):
    """The ONNX model does not match the torch one, so nothing was published."""


def export_onnx(ensemble: Ensemble, cohort: Cohort) -> bytes:
    model = traced(ensemble, cohort.inputs.shape[1], len(cohort.schema.output_names))
    content: bytes = model.SerializeToString()
    check_export(content, ensemble, cohort)
    return content


def traced(module: nn.Module, inputs: int, outputs: int) -> onnx.ModelProto:
    """Of a module from [rows, inputs] to [rows, outputs], both float64."""
    # Traced on zeros, so that no patient's row can end up in the file.
    example = torch.zeros(3, inputs, dtype=torch.double)
    file = io.BytesIO()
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
            do_constant_folding=False,  # keeps W under its own name; onnxruntime folds as it loads
        )
    model = onnx.load_from_string(file.getvalue())
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = outputs
    for node in model.graph.node:
        node.ClearField("doc_string")
    onnx.checker.check_model(model)
    return model


def check_export(onnx_model: bytes, ensemble: Ensemble, cohort: Cohort) -> None:
    """Compare on real rows, and on blank, extreme and unseen ones."""
    inputs = _probes(cohort)
    with torch.no_grad():
        check_agreement(onnx_model, inputs, ensemble(torch.from_numpy(inputs)).numpy(), cohort)


def check_agreement(onnx_model: bytes, inputs: Floats, expected: Floats, cohort: Cohort) -> None:
    """A number is held to its own spread."""
    runner = Runner(onnx_model)
    found = np.concatenate([runner.run(inputs[:1]), runner.run(inputs[1:])])
    worst = np.max(
        np.abs(found - expected) / HEADS[cohort.outcome.problem].error_unit(cohort.outcome, expected)
    )
    if not worst <= TOLERANCE:
        raise ExportError(f"ONNX and torch differ by {worst:.3g}, which is more than {TOLERANCE}")


def _probes(cohort: Cohort) -> Floats:
    real = cohort.inputs[subsample(np.arange(cohort.rows), _CHECKED_ROWS)]
    blanked = np.where(np.random.default_rng(0).random(real.shape) < 0.3, np.nan, real)
    columns = cohort.schema.predictors
    extreme = [1e300 if column.kind == "number" else len(column.levels) for column in columns]
    one_extreme = np.where(np.eye(len(columns), dtype=bool), extreme, real[0])
    return np.concatenate([real, blanked, one_extreme, np.full_like(real[:1], np.nan)])
