"""Ask every question about a table at once, by going on as if each had its likeliest answer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import BaseModel

from prognograph_core.errors import InputError, OpenQuestion, OpenQuestionsError

type Guesses = dict[str, str | tuple[str, ...]]
_MAX_ROUNDS = 8


class Provisional[T](NamedTuple):
    """What the guesses lead to, if they lead anywhere."""

    result: T | None
    questions: list[OpenQuestion]

    def settled(self) -> T:
        if self.questions or self.result is None:
            raise OpenQuestionsError(*self.questions)
        return self.result


def provisionally[T](attempt: Callable[[Guesses], T]) -> Provisional[T]:
    asked: dict[tuple[str, ...], OpenQuestion] = {}
    guesses: Guesses = {}
    for _ in range(_MAX_ROUNDS):
        try:
            return Provisional(attempt(guesses), list(asked.values()))
        except OpenQuestionsError as error:
            before = dict(guesses)
            for question in error.questions:
                asked.setdefault((question.column, *question.guess), question)
                guesses = _merged(guesses, question.guess)
            if guesses == before:
                break
        except InputError as error:
            if not asked:
                raise
            asked[()] = OpenQuestion("", f"with the likeliest answers, {error}")
            break
    return Provisional(None, list(asked.values()))


def guessed[T](options: T, guesses: Guesses) -> T:
    """A dataclass or model, with the guesses that it has fields for."""
    given = vars(options)
    changes = _merged(given, {name: guess for name, guess in guesses.items() if name in given})
    if isinstance(options, BaseModel):
        return options.model_copy(update=changes)
    copy: Any = options
    return replace(copy, **changes)  # type: ignore[no-any-return]


def _merged(options: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Lists grow, and a single answer stands once it is given."""
    merged = dict(options)
    for name, value in more.items():
        old = merged.get(name)
        merged[name] = (
            tuple(dict.fromkeys([*(old or ()), *value])) if isinstance(value, tuple) else old or value
        )
    return merged
