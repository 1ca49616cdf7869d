"""Open a small file that a person wrote, and replace a file whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from prognograph_core.errors import InputError, LimitError


@contextmanager
def document(path: Path, most_bytes: int) -> Iterator[bytes]:
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    if path.stat().st_size > most_bytes:
        raise LimitError(f"{path} is larger than the limit of {most_bytes:,} bytes")
    with named(path):
        yield path.read_bytes()


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`. If writing fails, the old file stays."""
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    target = path.resolve()
    try:
        with TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def named(path: Path | str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(
            f"{f'item {part + 1}' if isinstance(part, int) else part}: " for part in first["loc"][:3]
        )
        problem = first["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
        raise InputError(f"{path}: {where}{problem}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
