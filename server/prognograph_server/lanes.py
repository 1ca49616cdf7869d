"""Threads for work that is too long for the event loop, each set behind a bounded queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from prognograph_core.wire import MAX_REQUEST_BYTES


class BusyError(Exception):
    """The call is sound, and may be made again later."""


class Lane:
    """Used only on the event loop's thread."""

    def __init__(self, name: str, threads: int, most_queued: int) -> None:
        self._name = name
        self._threads = ThreadPoolExecutor(threads)
        self._most_queued = most_queued
        self.queued = self._queued_bytes = 0

    async def run[T](self, work: Callable[[], T], size: int) -> T:
        """The queue is bounded in bytes too, and so in time. A call that ends while it waits is dropped."""
        if self.queued >= self._most_queued or self._queued_bytes >= MAX_REQUEST_BYTES:
            raise BusyError(f"the server's queue of {self._name} is full")
        loop = asyncio.get_running_loop()
        future = self._threads.submit(work)
        self._enqueue(1, size)
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(self._enqueue, -1, -size))
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        """Without waiting, as a thread may be stuck in the store."""
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _enqueue(self, calls: int, size: int) -> None:
        self.queued += calls
        self._queued_bytes += size
