"""What can be asked of a store, and done to it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.decisions import NUMBER, Decision
from prognograph_core.bundles.verdicts import ValidationRecord
from prognograph_core.errors import BundleError, InputError, NotFoundError, quoted, unknown_name
from prognograph_core.store.archive import read_archive, write_archive
from prognograph_core.store.change import Change
from prognograph_core.store.disk import locked
from prognograph_core.store.layout import Layout, fingerprints_of, model_names
from prognograph_core.store.ledger import Pointer
from prognograph_core.store.survey import Damage, Survey, survey
from prognograph_core.store.versions import read_fingerprints, read_version
from prognograph_core.store.watch import Watch


class Store:
    """The models in the folder `root`, at `root/NAME/VERSION`.

    Readers take no lock: every change takes effect by one rename.
    """

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).expanduser().absolute()

    def names(self) -> list[str]:
        """Of every model of which anything is left."""
        return model_names(self.root)

    def versions(self, name: str) -> list[str]:
        return Layout(self.root, name).numbered()

    def survey(self, name: str) -> Survey:
        return survey(self._known(name))

    def watch(self, name: str) -> Watch:
        return Watch(Layout(self.root, name))

    def verify(self, name: str) -> list[Damage]:
        """Read every file of a model, and list what is wrong."""
        return Watch(self._known(name)).damage({})

    def pointer(self, name: str) -> Pointer:
        return self.survey(name).pointer

    def live_version(self, name: str) -> str:
        return self.pointer(name).live_version(name)

    def path(self, name: str, version: str) -> Path:
        folder = Layout(self.root, name).folder / version
        if not (NUMBER.fullmatch(version) and folder.is_dir()):
            raise NotFoundError(f"model {quoted(name)} has no version {quoted(version)}")
        return folder

    def read(self, name: str, version: str | None = None) -> Bundle:
        """Read and verify a version: the live one unless another is named."""
        return self._read(name, version or self.live_version(name))[0]

    def fingerprints(self, name: str, version: str) -> bytes:
        """Of the rows that a version was fitted on. Empty for a bundle that came without them."""
        self.path(name, version)
        pointer = self.pointer(name)
        try:
            return read_fingerprints(Layout(self.root, name), version, pointer.seals.get(version))
        except BundleError:
            if fingerprints_of(version) in pointer.written_off:
                return b""
            raise

    def history(self, name: str) -> list[Decision]:
        """The oldest first."""
        found = self.survey(name)
        if found.lacks_decisions:
            raise BundleError(
                f"a decision of {quoted(name)} is lost, and has no copy: put it back from a backup, "
                "or run `prognograph models promote` on the live version to do without it"
            )
        return found.history

    def last_validation(self, name: str, version: str) -> ValidationRecord | None:
        return self.survey(name).last_validation(version)

    def may_serve(self, name: str, version: str, bundle: Bundle) -> bool:
        """A version whose verdict is not to use it must first be promoted."""
        return bundle.manifest.is_usable or any(
            past.action == "promoted" and past.live == version for past in self.survey(name).history
        )

    def check_writable(self, name: str) -> None:
        """Fail now if publishing under this name would fail after hours of training."""
        layout = Layout(self.root, name)
        for folder in (layout.folder, layout.ledger.parent):
            nearest = next(path for path in (folder, *folder.parents) if path.exists())
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                raise InputError(f"cannot write to the store: {nearest} is not a writable folder")

    def publish(self, name: str, bundle: Bundle, as_candidate: bool = False) -> str:
        """Add the next version. Only a model's first usable one goes live by itself."""
        return self._publish(name, bundle, bundle.files(), as_candidate)

    def export_version(self, name: str, version: str, path: Path) -> None:
        """Write one file that holds the version's own, unchanged, and so no fingerprints."""
        write_archive(path, self._read(name, version)[1])

    def import_version(self, name: str, path: Path) -> str:
        """Verify a file from `export_version`, and publish it."""
        self.check_writable(name)
        return self._publish(name, *read_archive(path), as_candidate=False)

    def promote(self, name: str, version: str, reason: str = "by hand") -> None:
        """Make a sound version live, and repair the model around it."""
        with self._changing(self._known(name)) as change:
            self.read(name, version)
            change.write_off_damaged_versions()
            if change.pointer.served != version:
                change.decide(Decision(action="promoted", reason=reason, live=version))

    def rollback(self, name: str, reason: str = "by hand") -> str:
        """Make the version that was live before this one live again, and return it."""
        with self._changing(self._known(name)) as change:
            passed_over = {change.pointer.live_version(name), *change.pointer.written_off}
            earlier = [version for version in change.pointer.earlier if version not in passed_over]
            if not earlier:
                raise InputError(f"model {quoted(name)} had no earlier live version")
            self.read(name, earlier[-1])
            change.decide(Decision(action="rolled_back", reason=reason, live=earlier[-1]))
        return earlier[-1]

    def retire(self, name: str, reason: str = "by hand") -> None:
        """Have servers drop the model, until a version is promoted."""
        with self._changing(self._known(name)) as change:
            if not change.pointer.retired:
                change.decide(Decision(action="retired", reason=reason, live=change.pointer.version or "1"))

    def set_shadow(self, name: str, version: str | None) -> None:
        with self._changing(self._known(name)) as change:
            change.pointer.live_version(name)
            if version:
                self.read(name, version)
                if version == change.pointer.served:
                    raise InputError(f"version {version} of {quoted(name)} is live already")
            change.pointer = change.pointer.changed(shadow=version)

    def record(self, name: str, decision: Decision) -> Decision:
        """Record and carry out a retraining's decision. It fails if its `before` is no longer live."""
        with self._changing(self._known(name)) as change:
            live = change.pointer.live_version(name)
            if live != decision.before:
                reason = f"version {live} was made live during the run, which began on {decision.before}"
                decision = decision.model_copy(update={"action": "failed", "reason": reason, "live": live})
            elif live != decision.live:
                self.read(name, decision.live)
            return change.decide(decision)

    def record_validation(self, name: str, version: str, record: ValidationRecord) -> bool:
        """False if it repeats the latest, since old outcomes must not pass for a fresh check."""
        self.path(name, version)
        with self._changing(self._known(name)) as change:
            last = change.found.last_validation(version)
            if last and last.data == record.data:
                return False
            change.add_validation(version, record)
        return True

    def retraining(self, name: str) -> AbstractContextManager[None]:
        """Wait until no other retraining of this model runs."""
        self.live_version(name)
        return locked(Layout(self.root, name).folder / ".retraining")

    def _known(self, name: str) -> Layout:
        layout = Layout(self.root, name)
        if not layout.exists():
            raise NotFoundError(f"{unknown_name('model', name, self.names())} in {self.root}")
        return layout

    def _read(self, name: str, version: str) -> tuple[Bundle, dict[str, bytes]]:
        self.path(name, version)
        layout = Layout(self.root, name)
        return read_version(layout, version, survey(layout).pointer.seals.get(version))

    def _publish(self, name: str, bundle: Bundle, files: Mapping[str, bytes], as_candidate: bool) -> str:
        with self._changing(Layout(self.root, name)) as change:
            old = change.pointer
            version = change.add_version(files, bundle.fingerprints or b"")
            awaits_first = old.version is None or (old.withheld and not as_candidate)
            if awaits_first and not (old.in_doubt or old.retired):
                change.decide(_first_decision(version, bundle, old))
        return version

    @contextmanager
    def _changing(self, layout: Layout) -> Iterator[Change]:
        with locked(layout.folder / ".lock"):
            change = Change(layout)
            yield change
            change.commit()


def _first_decision(version: str, bundle: Bundle, old: Pointer) -> Decision:
    if not bundle.manifest.is_usable:
        return Decision(action="withheld", reason="its verdict is not to use it", live=version)
    reason = f"the first {'usable ' if old.version else ''}version"
    return Decision(action="promoted", reason=reason, live=version)
