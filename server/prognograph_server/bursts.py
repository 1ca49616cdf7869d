"""Under load, answer small requests in bursts.

Answered one by one, the model and gRPC's code push each other out of the processor's caches, and a request
takes three times the CPU. Each is still scored alone, so its answer does not depend on the load.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any

_LONGEST_WAIT_SECONDS = 0.003
_BUSY_GAP_SECONDS = 0.002
_FULL = 16
# A burst smaller than this was not worth its wait, so the next requests do not wait.
_WORTHWHILE = 6
_REQUESTS_BEFORE_TRYING_AGAIN = 500


class Bursts:
    """Used only on the event loop's thread."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._resting, self._last = 0, 0.0

    def is_worth_joining(self) -> bool:
        """gRPC hands calls over one at a time, so only waiting shows whether others are behind this one."""
        last = self._last
        self._last = time.monotonic()
        if self._resting:
            self._resting -= 1
            return False
        return bool(self._waiting) or self._last - last < _BUSY_GAP_SECONDS

    def join[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._waiting.append((work, future))
        if len(self._waiting) == _FULL:
            self._run()
        elif self._timer is None:
            self._timer = loop.call_later(_LONGEST_WAIT_SECONDS, self._run)
        return future

    def _run(self) -> None:
        if self._timer:
            self._timer.cancel()
        burst = self._waiting
        self._waiting = []
        self._timer = None
        self._resting = 0 if len(burst) >= _WORTHWHILE else _REQUESTS_BEFORE_TRYING_AGAIN
        for work, future in burst:
            if not future.cancelled():
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)
        self._last = time.monotonic()
