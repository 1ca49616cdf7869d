"""Errors that are the caller's to fix. Their messages name columns and rows, never values.

A message writes an option as a keyword between backticks, such as `ignore=` or `decimal='comma'`.
The command shows those as its flags.
"""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field


class InputError(ValueError):
    """A file, option or request cannot be used as it is."""


class NotFoundError(InputError):
    """The store has no such model or version."""


class LimitError(InputError):
    """The input is past a stated limit."""


class BundleError(InputError):
    """A bundle is incomplete, damaged or of a later format."""


@dataclass(frozen=True)
class OpenQuestion:
    """Something about a column that only the user can settle. Its `text` names the option that does.

    `guess` has the likeliest answer, as keywords. `cell` is a patient's, so it goes only to a terminal.
    """

    column: str
    text: str
    guess: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict, repr=False, compare=False)
    cell: str | None = field(default=None, repr=False, compare=False)

    def written(self, with_cell: bool = False) -> str:
        return self.text + (f". The cell reads {quoted(self.cell)}" if with_cell and self.cell else "")


class OpenQuestionsError(InputError):
    """A table can be read in more than one way."""

    def __init__(self, *questions: OpenQuestion) -> None:
        super().__init__(*questions)
        self.questions = questions

    def __str__(self) -> str:
        return self.written()

    def written(self, with_cells: bool = False) -> str:
        lines = [question.written(with_cells) for question in self.questions]
        if len(lines) == 1:
            return lines[0]
        numbered = (f"{number}. {line}." for number, line in enumerate(lines, 1))
        return "\n".join([f"the table leaves {len(lines)} questions open.", *numbered])


class DataWarning(UserWarning):
    """An answer was given, but some of the input deserves a look."""


def printable(text: str) -> str:
    """Names come from users' files. Spell out the characters that would steer a terminal or break XML."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(name: str) -> str:
    """Quote a name from the caller, cut short so that it always fits a gRPC status."""
    return repr(name if len(name) <= 80 else name[:77] + "...")


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def listed_rows(indices: Sequence[int], most: int = 5) -> str:
    """Counted from 1, as people do."""
    rest = f" and {len(indices) - most:,} more" if len(indices) > most else ""
    return f"row {', '.join(str(index + 1) for index in indices[:most])}{rest}"


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is unknown, and suggest the nearest known one."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:200].lower(), by_lower_case, n=1)
    hint = f" (did you mean {quoted(by_lower_case[nearest[0]])}?)" if nearest else ""
    return f"unknown {what} {quoted(name)}{hint}"


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
