"""How long work tells its caller how far it has come."""

from collections.abc import Callable
from typing import TypeAlias

# Told what share of a piece of work is done. It may raise, to cancel the work.
Progress: TypeAlias = Callable[[float], None]


def ignore_progress(done: float) -> None:
    pass
