"""The folder of versioned bundles, and the pointer to each model's live version."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from prognograph_core.bundles.bundle import Bundle, read_bundle
from prognograph_core.bundles.decisions import Decision
from prognograph_core.bundles.verdicts import ValidationRecord
from prognograph_core.errors import BundleError, InputError, NotFoundError, quoted, unknown_name

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_VERSION = re.compile(r"[1-9][0-9]{0,17}")
_POINTER_FILE = "live.json"
_DECISIONS = "decisions"
_FINGERPRINTS = "fingerprints"
_VALIDATIONS = "validations"


class Pointer(BaseModel, frozen=True):
    version: str
    earlier: tuple[str, ...] = ()
    shadow: str | None = None  # a candidate that servers score too, and answer nothing with
    decisions: int = 0  # a decision's file counts once this does, so both appear by one rename
    withheld: bool = False  # no version has been fit to serve, and this one is only read offline

    @property
    def served(self) -> str | None:
        return None if self.withheld else self.version


def check_model_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{quoted(name)} cannot name a model: use up to 64 letters, digits, '_', '.' or '-', "
            "starting with a letter or digit"
        )


class Store:
    """The models in the folder `root`, at `root/NAME/VERSION`.

    Readers take no lock: every change is one rename.
    """

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).expanduser().absolute()

    def names(self) -> list[str]:
        folders = (pointer.parent.name for pointer in self.root.glob(f"*/{_POINTER_FILE}"))
        return sorted(filter(_NAME.fullmatch, folders))

    def versions(self, name: str) -> list[str]:
        folders = (entry.name for entry in self._folder(name).glob("*"))
        return sorted(filter(_VERSION.fullmatch, folders), key=int)

    def live_version(self, name: str) -> str:
        return self.pointer(name).version

    def path(self, name: str, version: str) -> Path:
        folder = self._folder(name) / version
        if not (_VERSION.fullmatch(version) and folder.is_dir()):
            raise NotFoundError(f"model {quoted(name)} has no version {quoted(version)}")
        return folder

    def read(self, name: str, version: str | None = None) -> Bundle:
        """Read and verify a version: the live one unless another is named."""
        return read_bundle(self.path(name, version or self.live_version(name)))

    def check_writable(self, name: str) -> None:
        """Fail now if publishing under this name would fail after hours of training."""
        folder = self._folder(name)
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"cannot write to the store: {nearest} is not a writable folder")

    def publish(self, name: str, bundle: Bundle, as_candidate: bool = False) -> str:
        """Add the next version. Only a model's first usable one goes live by itself."""
        self._folder(name).mkdir(parents=True, exist_ok=True)
        with self._changing(name) as folder:
            version = str(max(map(int, self.versions(name)), default=0) + 1)
            staging = folder / ".staging"
            shutil.rmtree(staging, ignore_errors=True)  # left by a writer that was killed
            for file_name, content in bundle.files().items():
                _write(staging / file_name, content)
            # Written even if empty, to replace those of a writer that was killed.
            _write(folder / _FINGERPRINTS / version, bundle.fingerprints or b"")
            staging.rename(folder / version)
            _sync(folder)
            old = self.pointer(name) if (folder / _POINTER_FILE).exists() else None
            if old is None or (old.withheld and not as_candidate):
                self._commit(name, _first_decision(version, bundle, old), old)
        return version

    def may_serve(self, name: str, version: str, bundle: Bundle) -> bool:
        """A version whose verdict is not to use it must first be promoted."""
        return bundle.manifest.is_usable or any(
            past.action == "promoted" and past.live == version for past in self.history(name)
        )

    def promote(self, name: str, version: str, reason: str = "by hand") -> None:
        self.read(name, version)
        with self._changing(name):
            live = self.pointer(name)
            if live.served != version:
                self._commit(name, Decision(action="promoted", reason=reason, live=version), live)

    def rollback(self, name: str, reason: str = "by hand") -> str:
        """Make the version that was live before this one live again, and return it."""
        self.live_version(name)  # an unknown model has no folder to lock
        with self._changing(name):
            live = self.pointer(name)
            if not live.earlier:
                raise InputError(f"model {quoted(name)} had no earlier live version")
            self.read(name, live.earlier[-1])
            self._commit(name, Decision(action="rolled_back", reason=reason, live=live.earlier[-1]), live)
        return live.earlier[-1]

    def set_shadow(self, name: str, version: str | None) -> None:
        self.read(name, version)
        with self._changing(name):
            live = self.pointer(name)
            if version == live.served:
                raise InputError(f"version {version} of {quoted(name)} is live already")
            self._point(name, live.model_copy(update={"shadow": version}))

    def record(self, name: str, decision: Decision) -> Decision:
        """Record and carry out a retraining's decision. It fails if its `before` is no longer live."""
        self.read(name, decision.live)
        with self._changing(name):
            live = self.pointer(name)
            if live.version != decision.before:
                reason = (
                    f"version {live.version} was made live during the run, which began on {decision.before}"
                )
                decision = decision.model_copy(
                    update={"action": "failed", "reason": reason, "live": live.version}
                )
            return self._commit(name, decision, live)

    def history(self, name: str) -> list[Decision]:
        """The oldest first."""
        folder = self._folder(name) / _DECISIONS
        numbers = range(1, self.pointer(name).decisions + 1)
        try:
            return [Decision.model_validate_json((folder / f"{n}.json").read_bytes()) for n in numbers]
        except FileNotFoundError, ValidationError:
            raise BundleError(f"a record in {folder} is missing or damaged") from None

    def record_validation(self, name: str, version: str, record: ValidationRecord) -> bool:
        """False if it repeats the latest, since old outcomes must not pass for a fresh check."""
        self.path(name, version)
        with self._changing(name) as folder:
            files = self._validation_files(name, version)
            with suppress(BundleError):
                if (last := self.last_validation(name, version)) and last.data == record.data:
                    return False
            path = folder / _VALIDATIONS / version / f"{int(files[-1].stem) + 1 if files else 1}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            _replace(path, record.model_dump_json(indent=2).encode())
        return True

    def last_validation(self, name: str, version: str) -> ValidationRecord | None:
        if not (files := self._validation_files(name, version)):
            return None
        try:
            return ValidationRecord.model_validate_json(files[-1].read_bytes())
        except OSError, ValidationError:
            raise BundleError(f"{files[-1]} is damaged") from None

    def _validation_files(self, name: str, version: str) -> list[Path]:
        files = (self._folder(name) / _VALIDATIONS / version).glob("*.json")
        return sorted((file for file in files if _VERSION.fullmatch(file.stem)), key=lambda f: int(f.stem))

    def fingerprints(self, name: str, version: str) -> bytes:
        """Of the rows that a version was fitted on. Empty for a bundle that came without them."""
        path = self._folder(name) / _FINGERPRINTS / self.path(name, version).name
        return path.read_bytes() if path.exists() else b""

    def retraining(self, name: str) -> AbstractContextManager[Path]:
        """Wait until no other retraining of this model runs."""
        self.live_version(name)
        return self._changing(name, ".retraining")

    def _folder(self, name: str) -> Path:
        check_model_name(name)
        return self.root / name

    def pointer(self, name: str) -> Pointer:
        path = self._folder(name) / _POINTER_FILE
        try:
            return Pointer.model_validate_json(path.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            raise NotFoundError(f"{unknown_name('model', name, self.names())} in {self.root}") from None
        except ValidationError:
            raise BundleError(f"{path} is damaged") from None

    def _commit(self, name: str, decision: Decision, old: Pointer | None) -> Decision:
        decision = decision.model_copy(update={"before": old and old.version})
        earlier, number = (old.earlier, old.decisions + 1) if old else ((), 1)
        if old and not old.withheld and old.version != decision.live:
            earlier = earlier[:-1] if decision.action == "rolled_back" else (*earlier, old.version)
        shadow = old.shadow if old and old.shadow != decision.live else None
        _write(
            self._folder(name) / _DECISIONS / f"{number}.json", decision.model_dump_json(indent=2).encode()
        )
        withheld = decision.action == "withheld" or bool(
            old and old.withheld and decision.action != "promoted"
        )
        self._point(
            name,
            Pointer(
                version=decision.live, earlier=earlier, shadow=shadow, decisions=number, withheld=withheld
            ),
        )
        return decision

    def _point(self, name: str, pointer: Pointer) -> None:
        _replace(self._folder(name) / _POINTER_FILE, pointer.model_dump_json().encode())

    @contextmanager
    def _changing(self, name: str, lock_file: str = ".lock") -> Iterator[Path]:
        import fcntl  # Windows has none, and can still read a store or ask a server

        folder = self._folder(name)
        with (folder / lock_file).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield folder


def _first_decision(version: str, bundle: Bundle, old: Pointer | None) -> Decision:
    if not bundle.manifest.is_usable:
        return Decision(action="withheld", reason="its verdict is not to use it", live=version)
    return Decision(action="promoted", reason=f"the first {'usable ' if old else ''}version", live=version)


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(".draft")
    _write(draft, content)
    draft.replace(path)
    _sync(path.parent)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    _sync(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
