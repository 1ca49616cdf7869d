"""Spread work over this machine's cores, and follow its progress.

On Linux the workers are forked, so they start at once and share the table. Elsewhere they are threads.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from prognograph_trainer import memory

# Told what share of a piece of work is done. It may raise, to cancel the work.
type Progress = Callable[[float], None]
# For work of unknown length: no progress to report, but a chance to be cancelled.
type Heartbeat = Callable[[], None]

_CONTEXT = multiprocessing.get_context("fork")
_POLL_SECONDS = 0.1
# Threads take turns at the interpreter, so more than this add memory and little speed.
_MAX_THREADS = 4
_WORKER_BYTES = 200e6
_WORKER_BYTES_PER_CELL = 100


def ignore_progress(done: float) -> None:
    pass


def worker_count(cells: int) -> int:
    """One for each core, or as many as the free memory holds."""
    fitting = memory.free_bytes() // (_WORKER_BYTES + _WORKER_BYTES_PER_CELL * cells)
    return max(1, min(joblib.cpu_count(), int(fitting), sys.maxsize if _can_fork() else _MAX_THREADS))


def use_one_thread() -> None:
    """Sums then round the same way wherever the work runs."""
    if torch := _torch():
        torch.set_num_threads(1)
    threadpool_limits(1)


@dataclass(frozen=True)
class _Board[Shared]:
    """What the workers and their parent all see."""

    shared: Shared
    done: Any = field(default_factory=lambda: multiprocessing.RawValue("d"))
    cancelled: Any = field(default_factory=lambda: multiprocessing.RawValue("b"))
    lock: Any = field(default_factory=lambda: _CONTEXT.Lock() if _can_fork() else threading.Lock())

    def run[Result](self, work: Callable[[Shared, Progress], Result], cost: float) -> Result:
        reported = 0.0

        def progress(share: float) -> None:
            nonlocal reported
            if self.cancelled.value:
                raise CancelledError
            if share > reported:
                with self.lock:
                    self.done.value += cost * (share - reported)
                reported = share

        progress(0)
        result = work(self.shared, progress)
        progress(1)
        return result


class Workers[Shared]:
    """Make these with `started`."""

    def __init__(self, board: _Board[Shared], count: int, pools: ExitStack) -> None:
        self._board = board
        threads = min(count, _MAX_THREADS)
        self._threads = pools.enter_context(ThreadPoolExecutor(threads, "", use_one_thread))
        self._card = pools.enter_context(ThreadPoolExecutor(1, "", use_one_thread))
        self._for_work: Executor = self._threads
        self._for_training: Executor = self._threads
        self.training_cores = threads
        if count > 1 and _can_fork():
            self._for_work = pools.enter_context(ProcessPoolExecutor(count, _CONTEXT, _adopt, (board,)))
            # This also forks them, before any of the threads starts.
            if self._for_work.submit(_can_train).result():
                self._for_training = self._for_work
                self.training_cores = count

    @property
    def done(self) -> float:
        """The cost of the work done so far."""
        return float(self._board.done.value)

    def submit[Result](
        self, work: Callable[[Shared, Progress], Result], cost: float, trains_on: str | None = None
    ) -> Future[Result]:
        """`trains_on` is the device, for work that takes gradients."""
        pool = {None: self._for_work, "cpu": self._for_training, "cuda": self._card}[trains_on]
        run = _run_adopted if isinstance(pool, ProcessPoolExecutor) else self._board.run
        return pool.submit(run, work, cost)


@contextmanager
def started[Shared](shared: Shared, count: int) -> Iterator[Workers[Shared]]:
    """Workers that are given `shared`. Leaving cancels what is left, and waits until they have gone."""
    board = _Board(shared)
    with ExitStack() as pools:
        # Thread counts belong to the whole process, so they are put back.
        if torch := _torch():
            pools.callback(torch.set_num_threads, torch.get_num_threads())
        pools.enter_context(threadpool_limits(1))
        try:
            yield Workers(board, count, pools)
        except BrokenExecutor:
            raise ChildProcessError("a worker process was killed, perhaps for want of memory") from None
        finally:
            board.cancelled.value = 1


def finishing[Result](
    futures: Collection[Future[Result]], tick: Callable[[], None]
) -> Iterator[Future[Result]]:
    """Each future as it finishes, with a tick several times a second."""
    waiting = set(futures)
    while waiting:
        finished, waiting = wait(waiting, _POLL_SECONDS, FIRST_COMPLETED)
        yield from finished
        tick()


_adopted: _Board[Any]  # set only in a forked worker


def _torch() -> Any:
    """None unless the work has loaded it, which takes a second."""
    return sys.modules.get("torch")


def _can_fork() -> bool:
    # gRPC's own preparations for a fork can hang, so a process that has a client keeps to threads.
    return (
        sys.platform == "linux" and "grpc" not in sys.modules and not multiprocessing.current_process().daemon
    )


def _adopt(board: _Board[Any]) -> None:
    global _adopted
    _adopted = board
    gc.freeze()  # a collection would touch, and so copy, every page of the parent's objects
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    use_one_thread()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)  # `_can_train` must ask CUDA, as autograd does


def _can_train() -> bool:
    """Autograd fails in a fork that knows of a card, as one does if its parent had already looked for one."""
    torch = _torch()
    return not (torch and torch.cuda.is_available())


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run_adopted[Result](work: Callable[[Any, Progress], Result], cost: float) -> Result:
    # Ctrl-C stops a fit that reports no progress too, but must not catch the pool's own code.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return _adopted.run(work, cost)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
