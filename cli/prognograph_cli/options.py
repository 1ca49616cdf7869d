"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph_client import Client

DEFAULT_STORE = Path("~/.prognograph/store")

StoreOption = Annotated[
    Path, typer.Option("--store", envvar="PROGNOGRAPH_STORE", metavar="DIR", help="The folder of models.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ServerOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Ask this server instead of reading the store.")
]
ModelArgument = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]


@contextmanager
def server_client(address: str, timeout: float = 60) -> Iterator["Client"]:
    """A client whose errors end the command as the same faults would offline."""
    from prognograph_client import (
        Client,
        InvalidInputError,
        LimitExceededError,
        ModelNotFoundError,
        PrognographError,
    )

    try:
        with Client(address, timeout) as client:
            yield client
    except (InvalidInputError, LimitExceededError, ModelNotFoundError) as error:
        raise InputError(str(error)) from None
    except PrognographError as error:
        raise ConnectionError(str(error)) from None


def check_output(out: Path) -> None:
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"cannot write {out}: give a file in a folder that exists")
