"""Adjust the level and the spread of a model's predictions to new patients, leaving the model as it is."""

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import Floats
from prognograph_core.scoring.runner import INPUT_NAME, OUTPUT_NAME
from prognograph_trainer.cohort.outcome import Number, Outcome
from prognograph_trainer.cohort.outcome.classes import MIN_PROBABILITY
from prognograph_trainer.model.export import rename_output, serialised, traced, with_one_output
from prognograph_trainer.model.heads import Hazards
from prognograph_trainer.model.intervals import Range

_MAX_STRETCH = 100


class Recalibration(nn.Module):
    """A slope and shifts, fitted to a model's outputs for some patients. Any intervals move along.

    A number stays within `limits`. Unless the slope is kept, its interval is fitted to these patients.
    """

    shifts: Tensor

    def __init__(
        self, outcome: Outcome, outputs: Floats, limits: Range | None = None, keeps_slope: bool = False
    ) -> None:
        super().__init__()
        self.width = outcome.width
        self.hazards = Hazards.of(outcome)
        self.bounded = outcome.reported_slice
        self.limits = limits or Range(-np.inf, np.inf, is_whole=False)
        self.least = outcome.least_prediction if isinstance(outcome, Number) and outcome.is_amount else None
        self.slope, shifts = outcome.recalibration(outcome.predictions_among(outputs), keeps_slope)
        self.register_buffer("shifts", torch.tensor(shifts.T.ravel()))
        self.stretch = 1.0
        if limits and not keeps_slope:
            before, _, low, high = torch.from_numpy(outputs).split(1, dim=1)
            after, steepness = self._number(before)
            errors = torch.from_numpy(outcome.targets) - after
            reach = torch.where(errors < 0, before - low, high - before) * steepness
            stretches = (errors.abs() / reach.clamp(min=1e-6 * outcome.unit))[:, 0].numpy()
            share = min(0.95 * (len(outcome) + 1) / len(outcome), 1)  # as a conformal interval takes
            stretch = np.quantile(stretches, share, weights=outcome.weights, method="inverted_cdf")
            self.stretch = min(float(stretch), _MAX_STRETCH)

    def forward(self, outputs: Tensor) -> Tensor:
        """[b, the schema's outputs and any curve], to the same."""
        end = int(outputs.shape[1]) - (self.hazards.causes * self.hazards.intervals if self.hazards else 0)
        before, spread = outputs[:, : self.width], outputs[:, self.width : self.width + 1]
        ends = outputs[:, self.width + 1 : end].chunk(2, dim=1) if end > self.width + 1 else ()
        if self.width == 1:
            after, steepness = self._number(before)
            moved = [after + self.stretch * steepness * (bound - before) for bound in ends]
            return torch.cat(
                [after, spread * steepness, *(self.limits.ends(after, *moved) if moved else ())], 1
            )
        if self.hazards:
            log_hazards = self.slope * self.hazards.log_hazards(outputs[:, end:]) + self.shifts
            whole = self.hazards.predictions(log_hazards[:, :, None])[:, :, 0]
        else:
            whole = (self.slope * (before + MIN_PROBABILITY).log() + self.shifts).softmax(1)
        after = whole[:, : self.width]
        # Members that differ by as much in log odds now differ by this much more, or less, in risk.
        steep_after, steep_before = ((p * (1 - p)).amax(1, keepdim=True) for p in (after, before))
        spread = spread * self.slope * steep_after / (steep_before + MIN_PROBABILITY)
        # An interval is no narrower for a flatter slope: the model has just been found to be wrong.
        odds = _odds(after[:, self.bounded])
        ratios = [(_odds(bound) / _odds(before[:, self.bounded])) ** max(self.slope, 1) for bound in ends]
        moved = [odds * ratio / (1 + odds * ratio) for ratio in ratios]
        return torch.cat([after, spread, *moved, *([whole[:, self.width :]] if self.hazards else [])], dim=1)

    def _number(self, before: Tensor) -> tuple[Tensor, Tensor | float]:
        """The new predictions, and how many times larger the differences around them become."""
        if self.least is None:
            return self.limits.limit(self.slope * before + self.shifts), self.slope
        before = before.clamp(min=self.least)
        after = (self.slope * before.log() + self.shifts).exp()
        return self.limits.limit(after), after / before

    def applied(self, outputs: Floats) -> Floats:
        return self.forward(torch.from_numpy(outputs)).numpy()

    def appended_to(self, onnx_model: bytes, outputs: int) -> bytes:
        first = with_one_output(onnx_model)
        widths = {
            output.name: output.type.tensor_type.shape.dim[1].dim_value for output in first.graph.output
        }
        prefix = f"recalibration{len(first.graph.node)}/"  # unlike that of any earlier one
        last = onnx.compose.add_prefix(traced(self, outputs, outputs), prefix, rename_outputs=False)
        last.graph.node[-1].output[0] = OUTPUT_NAME
        rename_output(first.graph, OUTPUT_NAME, prefix + INPUT_NAME)
        first.graph.node.extend(last.graph.node)
        first.graph.initializer.extend(last.graph.initializer)
        first.graph.output[0].type.tensor_type.shape.dim[1].dim_value = outputs
        return serialised(first, widths)


def _odds(risks: Tensor) -> Tensor:
    return (risks + MIN_PROBABILITY) / (1 - risks + MIN_PROBABILITY)
