"""Writes that outlast a power cut, and a cheap way to tell that a file has changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

type Stamp = tuple[int, ...]


def stamp(path: Path) -> Stamp:
    """A copy can keep a file's time of modification, but not its time of change."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


@contextmanager
def locked(path: Path) -> Iterator[None]:
    import fcntl  # Windows has none, and can still read a store or ask a server

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def write(path: Path, content: bytes) -> None:
    """Whole or not at all."""
    draft = path.with_name(f".{path.name}.draft")
    _make_folder(path.parent)
    draft.write_bytes(content)
    _sync(draft)
    rename(draft, path)


def rename(path: Path, target: Path) -> None:
    _make_folder(target.parent)
    path.replace(target)
    _sync(target.parent)


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
