"""Which calls the server takes on, and when it has finished with them."""

import asyncio
import time
from typing import Any

import grpc

from prognograph_server.lanes import BusyError, Lane
from prognograph_server.settings import ServerSettings

_MAX_CALLS = 1024
_MAX_UPLOADS = 8
_QUIET_SECONDS = 0.05
_LONGEST_WAIT_FOR_QUIET = 1.0
_LONGEST_UPLOAD_SECONDS = 60

Context = grpc.aio.ServicerContext[Any, Any]


class IdleError(Exception):
    pass


class StoppingError(Exception):
    def __init__(self) -> None:
        super().__init__("the server is stopping")


class Admission:
    """Used only on the event loop's thread."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.large = Lane("large requests", settings.workers, settings.max_queue)
        # Graph and what-if queries have one thread of their own, so that they cannot hold up predictions.
        self.queries = Lane("queries", 1, settings.max_queue)
        self.ready = self.open = True
        self.calls = self.streams = 0
        # A batch that waits its turn is held back by flow control, and takes little memory.
        self.uploads = asyncio.Semaphore(_MAX_UPLOADS)
        self._last_refusal = 0.0
        # Calls that wait for their caller's next message, with when to give up and whether each is a stream.
        self._waiting: dict[asyncio.Task[Any], tuple[float, bool]] = {}

    def admit_call(self) -> None:
        self._check_open()
        if self.calls > _MAX_CALLS:
            raise BusyError(f"the server has {_MAX_CALLS} calls in hand")

    def admit_stream(self) -> None:
        self._check_open()
        if self.streams > self._settings.max_streams:
            raise BusyError(f"the server has its limit of {self._settings.max_streams} streams open")

    async def read(self, context: Context, is_stream: bool) -> Any:
        """The next message, unless `end_idle` gives up on it."""
        task = asyncio.current_task()
        patience = self._settings.idle_time
        assert task is not None
        if is_stream:
            self._check_open()
        self._waiting[task] = (
            time.monotonic() + (patience if is_stream else min(patience, _LONGEST_UPLOAD_SECONDS)),
            is_stream,
        )
        try:
            return await context.read()
        except asyncio.CancelledError:
            if task in self._waiting:
                raise
            task.uncancel()
            raise (IdleError("no message came in time") if self.open else StoppingError()) from None
        finally:
            self._waiting.pop(task, None)

    def end_idle(self) -> None:
        """End the calls whose callers have gone silent, and once the server is closed, every stream."""
        now = time.monotonic()
        for task, (deadline, is_stream) in list(self._waiting.items()):
            if now > deadline or (is_stream and not self.open):
                del self._waiting[task]
                task.cancel()

    async def drain(self, seconds: float) -> None:
        """Refuse new calls, and wait for those in hand.

        gRPC cancels calls that it has not yet handed over, so also wait a little for those to stop coming.
        """
        self.open = False
        began = time.monotonic()
        self._last_refusal = began
        while (now := time.monotonic()) < began + seconds and (
            self.calls
            or self.streams
            or now < min(self._last_refusal + _QUIET_SECONDS, began + _LONGEST_WAIT_FOR_QUIET)
        ):
            self.end_idle()
            await asyncio.sleep(0.01)

    def _check_open(self) -> None:
        if not self.open:
            self._last_refusal = time.monotonic()
            raise StoppingError
