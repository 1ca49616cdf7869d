"""The options of every command that reads a table."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import typer

from prognograph_core.tables.layout import Reading

DEFAULT_READING = Reading()


def _option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Reading files", **settings)


_OPTIONS = {
    "sheet": Annotated[str | None, _option("The workbook's sheet.", metavar="NAME")],
    "header_row": Annotated[int | None, _option("The row of column names, from 1.", min=1, metavar="N")],
    "decimal": Annotated[Literal["point", "comma"] | None, _option("The decimal mark, if 1,234 is unclear.")],
    "encoding": Annotated[
        str | None, _option("Of text that is not UTF-8, such as windows-1252.", metavar="NAME")
    ],
    "codes": Annotated[bool, _option("Read Stata's and SPSS's codes, and not their labels.", "--codes")],
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's `reading` to Typer as these options, since it has no way to share a group of them."""

    @wraps(command)
    def wrapped(**arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in _OPTIONS})
        command(**arguments, reading=reading)

    own = [own for own in inspect.signature(command).parameters.values() if own.name != "reading"]
    own += [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=getattr(DEFAULT_READING, name), annotation=kind
        )
        for name, kind in _OPTIONS.items()
    ]
    wrapped.__dict__["__signature__"] = inspect.Signature(own)
    return wrapped
