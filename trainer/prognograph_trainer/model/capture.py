"""Replay a training step as one CUDA graph. Launching its small kernels one by one would take longer."""

from collections.abc import Callable

import torch

# It may read and write only tensors that outlive it, and never wait for the device.
type Step = Callable[[], None]

_WARM_UP_STEPS = 3


def as_fast_as_possible(step: Step, device: str) -> Step:
    return CapturedStep(step) if device == "cuda" else step


class CapturedStep:
    """Each call takes exactly one step: the first few eagerly, and the rest from the graph."""

    def __init__(self, step: Step) -> None:
        self._step, self._calls = step, 0
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= _WARM_UP_STEPS:
            # Libraries make their workspaces on a stream's first use, which capture does not allow.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step()
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._calls == _WARM_UP_STEPS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._step()  # recorded, and not run
        self._graph.replay()
