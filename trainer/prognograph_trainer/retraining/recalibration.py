"""Adjust the level and the spread of a model's predictions to new patients, leaving the model as it is."""

import onnx
import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_core.scoring.runner import INPUT_NAME, OUTPUT_NAME
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.model.export import rename_output, serialised, traced, with_one_output
from prognograph_trainer.model.heads import HEADS, Hazards, rescaled_spread


class Recalibration(nn.Module):
    """A slope and shifts, fitted to a model's outputs for some patients. `margin` is the new interval's."""

    shifts: Tensor

    def __init__(
        self, outcome: Outcome, outputs: Floats, margin: float = 0, keeps_slope: bool = False
    ) -> None:
        super().__init__()
        self.head = HEADS[outcome.problem]
        self.margin = margin
        self.width = outcome.width
        self.hazards = Hazards.of(outcome)
        self.slope, shifts = outcome.recalibration(outcome.predictions_among(outputs), keeps_slope)
        self.register_buffer("shifts", torch.tensor(shifts.T.ravel()))

    def forward(self, outputs: Tensor) -> Tensor:
        """[b, the schema's outputs and any curve], to the same."""
        before, spread = outputs[:, : self.width], outputs[:, self.width : self.width + 1]
        if self.hazards:
            log_hazards = self.slope * self.hazards.log_hazards(outputs[:, self.width + 1 :]) + self.shifts
            after = self.hazards.predictions(log_hazards[:, :, None])[:, :, 0]
            spread = rescaled_spread(spread * self.slope, before, after[:, : self.width])
            return torch.cat([after[:, : self.width], spread, after[:, self.width :]], dim=1)
        after, spread = self.head.recalibrated(before, spread, self.slope, self.shifts)
        return torch.cat([after, spread, *self.head.interval(after, self.margin)], dim=1)

    def applied(self, outputs: Floats) -> Floats:
        return self.forward(torch.from_numpy(outputs)).numpy()

    def appended_to(self, onnx_model: bytes, outputs: int) -> bytes:
        first = with_one_output(onnx_model)
        named = first.graph.output[0].type.tensor_type.shape.dim[1].dim_value
        prefix = f"recalibration{len(first.graph.node)}/"  # unlike that of any earlier one
        last = onnx.compose.add_prefix(traced(self, outputs, outputs), prefix, rename_outputs=False)
        last.graph.node[-1].output[0] = OUTPUT_NAME
        rename_output(first.graph, OUTPUT_NAME, prefix + INPUT_NAME)
        first.graph.node.extend(last.graph.node)
        first.graph.initializer.extend(last.graph.initializer)
        first.graph.output[0].type.tensor_type.shape.dim[1].dim_value = outputs
        return serialised(first, named)
