"""Adjust the level and the spread of a model's predictions to new patients, leaving the model as it is."""

import numpy as np
import onnx
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_core.scoring.runner import INPUT_NAME, OUTPUT_NAME
from prognograph_trainer.evaluation.metrics import MIN_PROBABILITY
from prognograph_trainer.evaluation.truth import Truth
from prognograph_trainer.export import traced

# Prior deviations, so that a few patients move the model little: of the slope, and of each class's shift.
_SLOPE_PRIOR = 0.25
_SHIFT_PRIOR = 1.0
_MIN_SLOPE = 0.05


class Recalibration(nn.Module):
    """softmax(slope × log p + shifts), or slope × prediction + shift. `margin` is the new interval's."""

    shifts: Tensor

    def __init__(self, slope: float, shifts: Floats) -> None:
        super().__init__()
        self.slope, self.margin = slope, 0.0
        self.register_buffer("shifts", torch.tensor(shifts))

    @classmethod
    def fitted(cls, truth: Truth, predictions: Floats) -> "Recalibration":
        return cls(*(_for_classes if truth.classes else _for_number)(truth, predictions))

    def forward(self, outputs: Tensor) -> Tensor:
        """[b, the schema's outputs], to the same."""
        count = len(self.shifts)
        before, spread = outputs[:, :count], outputs[:, count : count + 1] * self.slope
        if count == 1:
            after = self.slope * before + self.shifts
            return torch.cat([after, spread, after - self.margin, after + self.margin], dim=1)
        before = before + MIN_PROBABILITY
        after = (self.slope * before.log() + self.shifts).softmax(1)
        # Members that differ by as much in log odds now differ by this much more, or less, in risk.
        steep_after, steep_before = ((p * (1 - p)).amax(1, keepdim=True) for p in (after, before))
        return torch.cat([after, spread * steep_after / (steep_before + MIN_PROBABILITY)], dim=1)

    def applied(self, outputs: Floats) -> Floats:
        return self.forward(torch.from_numpy(outputs)).numpy()

    def appended_to(self, onnx_model: bytes, outputs: int) -> bytes:
        first = onnx.load_from_string(onnx_model)
        prefix = f"recalibration{len(first.graph.node)}/"  # unlike that of any earlier one
        last = onnx.compose.add_prefix(traced(self, outputs, outputs), prefix, rename_outputs=False)
        last.graph.node[-1].output[0] = OUTPUT_NAME
        for node in first.graph.node:
            node.output[:] = [prefix + INPUT_NAME if name == OUTPUT_NAME else name for name in node.output]
        first.graph.node.extend(last.graph.node)
        first.graph.initializer.extend(last.graph.initializer)
        onnx.checker.check_model(first)
        content: bytes = first.SerializeToString()
        return content


def _for_classes(truth: Truth, predictions: Floats) -> tuple[float, Floats]:
    logs, weights = np.log(predictions + MIN_PROBABILITY), truth.weights[:, None]
    centre, targets = np.average(logs, axis=0, weights=truth.weights + 1e-12), truth.targets
    precision = np.array([_SLOPE_PRIOR] + [_SHIFT_PRIOR] * truth.classes) ** -2.0

    def loss_and_gradient(changes: Floats) -> tuple[float, Floats]:
        fitted = log_softmax(logs + changes[0] * (logs - centre) + changes[1:], axis=1)
        errors = weights * (np.exp(fitted) - targets)
        loss = precision @ changes**2 / 2 - np.sum(weights * targets * fitted)
        return float(loss), np.append(np.sum(errors * (logs - centre)), errors.sum(0)) + precision * changes

    bounds = [(_MIN_SLOPE - 1, None)] + [(None, None)] * truth.classes
    changes = minimize(loss_and_gradient, 0 * precision, jac=True, method="L-BFGS-B", bounds=bounds).x
    return 1 + float(changes[0]), changes[1:] - changes[0] * centre


def _for_number(truth: Truth, predictions: Floats) -> tuple[float, Floats]:
    centre, errors = predictions.mean(), truth.outcome - predictions[:, 0]
    deviations = predictions[:, 0] - centre
    change = deviations @ errors / (deviations @ deviations + errors.var() / _SLOPE_PRIOR**2 or 1)
    change = max(float(change), _MIN_SLOPE - 1)
    return 1 + change, np.array([errors.mean() - change * centre])
