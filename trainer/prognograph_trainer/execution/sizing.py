"""How large to make stacks and units, and whether a GPU would be faster."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import torch

# Measured on one core: a step's fixed cost. Each preset states its cost for a cell.
_CPU_STEP_SECONDS = 1e-3
# Assumed, and not measured: starting CUDA, and replaying a step of a few hundred small kernels.
_GPU_START_SECONDS = 3.0
_GPU_STEP_SECONDS = 1.2e-3
# Past this many cells a step outgrows a core's cache, and gains nothing from more members.
_CPU_STEP_CELLS = 100_000
_CPU_STACK_BYTES = 320e6
# Upper bounds: the scaled table, and the activations, weights and moments for a cell of a step.
_TABLE_BYTES_PER_CELL = 32
_STEP_BYTES_PER_CELL = 1500


@dataclass(frozen=True)
class Capacity:
    cores: int
    gpus: int
    units_per_gpu: int = 1
    max_stack_cores: int = sys.maxsize

    @property
    def stack_cores(self) -> int:
        """How many stacks can train at once on the CPU."""
        return min(self.cores, self.max_stack_cores)


@dataclass(frozen=True)
class StackShape:
    """One split's part of a stack."""

    members: int
    rows: int
    columns: int
    batch_rows: int
    steps: int
    cell_seconds: float
    own_table: bool = True  # if not, all the splits read one
    shared: float = 0  # the share of the steps in which one member trains for all

    @property
    def step_cells(self) -> int:
        return self.members * self.columns * min(self.batch_rows, self.rows)

    @property
    def mean_step_cells(self) -> float:
        return self.step_cells * (1 - self.shared + self.shared / self.members)

    def splits_within(self, memory: float) -> int:
        table = _TABLE_BYTES_PER_CELL * self.rows * self.columns
        step = _STEP_BYTES_PER_CELL * (self.step_cells + self.members * self.columns**2)
        return max(1, int(memory // (step + table * self.own_table)))

    def min_splits(self) -> int:
        """On a CPU. A lone member rounds differently, so one is alone everywhere or nowhere."""
        return min(2 if self.members == 1 else 1, self.max_splits())

    def max_splits(self) -> int:
        """On a CPU."""
        return min(max(1, int(_CPU_STEP_CELLS / self.mean_step_cells)), self.splits_within(_CPU_STACK_BYTES))

    def max_splits_on_gpu(self, share: float) -> int:
        free, total = torch.cuda.mem_get_info()
        cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return self.splits_within(0.8 * min(free + cached, share * total))

    def cpu_seconds(self, splits: int) -> float:
        """On one core."""
        stacks = math.ceil(splits / self.max_splits())
        return self.steps * (stacks * _CPU_STEP_SECONDS + splits * self.mean_step_cells * self.cell_seconds)


def gpu_is_faster(stacks: Sequence[tuple[StackShape, int]], cores: int) -> bool:
    """A guess, for whether a card is worth a trial. Each shape comes with its number of splits."""
    on_cpu = sum(shape.cpu_seconds(math.ceil(splits / cores)) for shape, splits in stacks)
    return _GPU_START_SECONDS + sum(shape.steps for shape, _ in stacks) * _GPU_STEP_SECONDS < on_cpu


def even_parts(indices: Sequence[int], slots: int, least: int, most: int) -> list[Sequence[int]]:
    """Cut so that every slot gets as many parts as the next, as far as their least size allows."""
    count = min(max(len(indices) // least, 1), slots * math.ceil(len(indices) / (slots * most)))
    return [indices[first::count] for first in range(count)]
