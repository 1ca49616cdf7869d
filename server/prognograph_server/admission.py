"""Which calls the server takes on, and when it has finished with them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from prognograph_server.lanes import BusyError, Lane
from prognograph_server.settings import ServerSettings

_MAX_CALLS = 1024
_QUIET_SECONDS = 0.05
_LONGEST_WAIT_FOR_QUIET = 1.0
# A batch that waits its turn is held back by flow control, and takes little memory. One that is slow to
# arrive gives up its turn and is read on, until there are so many that the oldest must make room.
_TURNS = 8
_TURN_SECONDS = 0.1
_MAX_UPLOADS = 64
_SLOW_UPLOAD_SECONDS = 5
_LONGEST_UPLOAD_SECONDS = 60
_LONGEST_LOAD_SECONDS = 10


class IdleError(Exception):
    def __init__(self) -> None:
        super().__init__("no message came in time")


class UnavailableError(Exception):
    """Another replica may answer."""


def _stopping() -> UnavailableError:
    return UnavailableError("the server is stopping")


def _store_is_silent() -> UnavailableError:
    return UnavailableError("that version was not read from the store in time")


class _Wait(NamedTuple):
    deadline: float
    error: Callable[[], Exception]
    ends_on_stopping: bool


class Admission:
    """Used only on the event loop's thread."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.large = Lane("large requests", settings.workers, settings.max_queue)
        # These have a thread each, so that neither a long query nor a stalled store holds up predictions.
        self.queries = Lane("queries", 1, settings.max_queue)
        self._loads = Lane("versions to load", 1, settings.max_queue)
        self.ready = self.open = True
        self.calls = self.streams = 0
        self._turns = asyncio.Semaphore(_TURNS)
        self._room = asyncio.Semaphore(_MAX_UPLOADS)
        self._uploads = 0
        self._arriving: dict[asyncio.Task[Any], float] = {}  # the uploads being read, and since when
        self._last_refusal = 0.0
        self._waiting: dict[asyncio.Task[Any], _Wait] = {}
        self._ended: dict[asyncio.Task[Any], Exception] = {}

    @property
    def queued(self) -> int:
        return self._uploads + self.large.queued + self._loads.queued

    def admit_call(self) -> None:
        self._check_open()
        if self.calls > _MAX_CALLS:
            raise BusyError(f"the server has {_MAX_CALLS} calls in hand")

    def admit_stream(self) -> None:
        self._check_open()
        if self.streams > self._settings.max_streams:
            raise BusyError(f"the server has its limit of {self._settings.max_streams} streams open")

    def listen[T](self, read: Callable[[], Awaitable[T]]) -> Awaitable[T]:
        """A stream's next message."""
        self._check_open()
        return self._wait(read(), _Wait(time.monotonic() + self._settings.idle_time, IdleError, True))

    def receive[T](self, message: Awaitable[T]) -> Awaitable[T]:
        """A call's one message."""
        patience = min(self._settings.idle_time, _LONGEST_UPLOAD_SECONDS)
        return self._wait(message, _Wait(time.monotonic() + patience, IdleError, False))

    async def upload[Context](self, read: Callable[[Context], Awaitable[bytes]], context: Context) -> bytes:
        """A message that may be large."""
        task = _current_task()
        self._uploads += 1
        try:
            async with self._room:
                await self._turns.acquire()
                has_turn = True

                def give_way() -> None:
                    nonlocal has_turn
                    if has_turn:
                        has_turn = False
                        self._turns.release()

                timer = asyncio.get_running_loop().call_later(_TURN_SECONDS, give_way)
                self._arriving[task] = time.monotonic()
                try:
                    return await self.receive(read(context))
                finally:
                    del self._arriving[task]
                    timer.cancel()
                    give_way()
        finally:
            self._uploads -= 1

    def loading[T](self, work: Callable[[], T], size: int) -> Awaitable[T]:
        """Work that reads the store."""
        wait = _Wait(time.monotonic() + _LONGEST_LOAD_SECONDS, _store_is_silent, True)
        return self._wait(self._loads.run(work, size), wait)

    def end_overdue(self) -> None:
        """End the calls that have waited too long, and once the server is closed, every stream."""
        now = time.monotonic()
        for task, wait in list(self._waiting.items()):
            if wait.ends_on_stopping and not self.open:
                self._end(task, _stopping())
            elif now > wait.deadline:
                self._end(task, wait.error())
        crowd = max(self._uploads - _MAX_UPLOADS + _TURNS, 0)
        for task, began in list(self._arriving.items())[:crowd]:
            if now > began + _SLOW_UPLOAD_SECONDS:
                self._end(task, BusyError("the batch was slow to arrive, and others are waiting"))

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
            self.end_overdue()
            await asyncio.sleep(0.01)

    def close(self) -> None:
        for lane in (self.large, self.queries, self._loads):
            lane.close()

    async def _wait[T](self, awaited: Awaitable[T], wait: _Wait) -> T:
        """Unless `end_overdue` gives up on it, which costs less than a timer for each call."""
        task = _current_task()
        self._waiting[task] = wait
        try:
            return await awaited
        except asyncio.CancelledError:
            if task not in self._ended:
                raise
            task.uncancel()
            raise self._ended[task] from None
        finally:
            self._waiting.pop(task, None)
            self._ended.pop(task, None)

    def _end(self, task: asyncio.Task[Any], error: Exception) -> None:
        if self._waiting.pop(task, None):
            self._ended[task] = error
            task.cancel()

    def _check_open(self) -> None:
        if not self.open:
            self._last_refusal = time.monotonic()
            raise _stopping()


def _current_task() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task is not None
    return task
