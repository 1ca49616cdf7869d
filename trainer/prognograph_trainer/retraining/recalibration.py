"""Adjust the level and the spread of a model's predictions to new patients, leaving the model as it is."""

import onnx
import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_core.scoring.runner import INPUT_NAME, OUTPUT_NAME
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.model.export import traced
from prognograph_trainer.model.heads import HEADS


class Recalibration(nn.Module):
    """A slope and shifts, fitted to a model's outputs for some patients. `margin` is the new interval's."""

    shifts: Tensor

    def __init__(self, outcome: Outcome, outputs: Floats, margin: float = 0) -> None:
        super().__init__()
        self.head = HEADS[outcome.problem]
        self.margin = margin
        self.slope, shifts = outcome.recalibration(outputs[:, : outcome.width])
        self.register_buffer("shifts", torch.tensor(shifts))

    def forward(self, outputs: Tensor) -> Tensor:
        """[b, the schema's outputs], to the same."""
        width = len(self.shifts)
        after, spread = self.head.recalibrated(
            outputs[:, :width], outputs[:, width : width + 1], self.slope, self.shifts
        )
        return torch.cat([after, spread, *self.head.interval(after, self.margin)], dim=1)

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
