"""One writer's change to a model, made while it holds the lock."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from prognograph_core.bundles.bundle import MANIFEST_FILE
from prognograph_core.bundles.checksums import checksum
from prognograph_core.bundles.decisions import Decision
from prognograph_core.bundles.verdicts import ValidationRecord
from prognograph_core.errors import BundleError
from prognograph_core.store import disk
from prognograph_core.store.layout import (
    DECISIONS,
    FINGERPRINTS,
    POINTER_FILE,
    SET_ASIDE,
    VALIDATIONS,
    Layout,
    fingerprints_of,
    record_file,
    validations_of,
)
from prognograph_core.store.ledger import Ledger, Seal
from prognograph_core.store.survey import Damage, last_number, survey
from prognograph_core.store.versions import expected_versions, seal_of, version_damage

_MAX_NAMED_DAMAGE = 10


class Change:
    """Nothing takes effect before `commit`, which also restores the records that have a sound copy."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.found = survey(layout)
        self.pointer = self.found.pointer
        self._records = dict(self.found.records)
        self._unrecorded = list(self.found.damage)
        self._damaged = {damage.path for damage in self.found.damage}
        self._writing = [
            file for file in self._records if file in self.found.unfinished or self._is_damaged(file)
        ]
        for version in set(layout.numbered()) - self.pointer.seals.keys():  # of 0.1.0, or copied in by hand
            with suppress(BundleError, OSError):
                self._seal(version, seal_of(layout, version))

    def add_version(self, files: Mapping[str, bytes], fingerprints: bytes) -> str:
        layout = self._layout
        if not layout.exists():
            self.commit()  # or a kill would leave a version with no pointer, which is what damage leaves
        version = str(self._last_version() + 1)
        staging = layout.folder / ".staging"
        shutil.rmtree(staging, ignore_errors=True)  # left by a writer that was killed
        for name, content in files.items():
            disk.write(staging / name, content)
        disk.write(layout.folder / fingerprints_of(version), fingerprints)
        disk.rename(staging, layout.folder / version)
        self._seal(
            version, Seal(manifest=checksum(files[MANIFEST_FILE]), fingerprints=checksum(fingerprints))
        )
        return version

    def add_validation(self, version: str, record: ValidationRecord) -> None:
        subfolder = validations_of(version)
        self._add_record(subfolder, last_number(self._records, subfolder) + 1, record)

    def decide(self, decision: Decision) -> Decision:
        self._record_repair(decision)
        return self._add_decision(decision)

    def write_off_damaged_versions(self) -> None:
        """Their files stay as they are, and count again once they are sound."""
        pointer = self.pointer
        found: dict[str, Damage] = {}
        for version in expected_versions(self._layout, pointer):
            found |= version_damage(self._layout, version, pointer.seals.get(version))
        self._unrecorded += [damage for file, damage in found.items() if file not in pointer.written_off]
        shadow = None if pointer.shadow in found else pointer.shadow
        self.pointer = pointer.changed(written_off=tuple(found), shadow=shadow)

    def commit(self) -> None:
        layout = self._layout
        self._record_repair()
        self.pointer = self.pointer.changed(revision=self.pointer.revision + 1)
        if layout.ledger in self._damaged:
            self._set_aside(layout.ledger)
        self._write_ledger(POINTER_FILE, *self._writing)
        for file in self._writing:
            self._write_record(layout.folder / file, self._records[file])
        if self._is_damaged(POINTER_FILE):
            self._set_aside(layout.folder / POINTER_FILE)
        disk.write(layout.folder / POINTER_FILE, self.pointer.to_bytes())
        self._write_ledger()
        self._writing = []
        self._damaged = set()

    def _last_version(self) -> int:
        """The highest number of which there is any trace."""
        layout = self._layout
        traces = [
            *expected_versions(layout, self.pointer),
            *layout.numbered(FINGERPRINTS),
            *layout.numbered(VALIDATIONS),
            *(decision.live for decision in self.found.history),
        ]
        return max(map(int, traces), default=0)

    def _record_repair(self, next_decision: Decision | None = None) -> None:
        """While the live version is in doubt, the damage stands, and the promotion that ends it says so."""
        if not self._unrecorded or not (version := self.pointer.version):
            return
        if self.pointer.in_doubt and not next_decision:
            return
        root, damage = self._layout.root, self._unrecorded
        named = [f"{found.path.relative_to(root)} {found.problem}" for found in damage[:_MAX_NAMED_DAMAGE]]
        if len(damage) > len(named):
            named.append(f"and {len(damage) - len(named)} more")
        self._unrecorded = []
        repair = Decision(action="repaired", reason="; ".join(named), live=version)
        self._add_decision(
            repair.model_copy(update={"time": next_decision.time}) if next_decision else repair
        )

    def _add_decision(self, decision: Decision) -> Decision:
        decision = decision.model_copy(update={"before": self.pointer.version})
        number = self.pointer.decisions + 1
        self._add_record(DECISIONS, number, decision)
        self.pointer = self.pointer.after(decision).changed(decisions=number)
        return decision

    def _add_record(self, subfolder: str, number: int, record: Decision | ValidationRecord) -> None:
        file = record_file(subfolder, number)
        self._records[file] = record.model_dump_json(indent=2)
        self._writing.append(file)

    def _seal(self, version: str, seal: Seal) -> None:
        self.pointer = self.pointer.changed(seals=self.pointer.seals | {version: seal})

    def _is_damaged(self, file: str) -> bool:
        return self._layout.folder / file in self._damaged

    def _write_record(self, path: Path, text: str | None) -> None:
        with suppress(OSError):
            if text and path.read_bytes() == text.encode():
                return
        self._set_aside(path)
        if text:
            disk.write(path, text.encode())

    def _write_ledger(self, *writing: str) -> None:
        ledger = Ledger(name=self._layout.name, pointer=self.pointer, records=self._records, writing=writing)
        disk.write(self._layout.ledger, ledger.to_bytes())

    def _set_aside(self, path: Path) -> None:
        """A damaged file may still tell someone what happened."""
        if os.path.lexists(path):
            stem = "-".join(path.relative_to(self._layout.root).parts[1:])
            targets = (self._layout.folder / SET_ASIDE / f"{stem}.{number}" for number in count(1))
            disk.rename(path, next(target for target in targets if not os.path.lexists(target)))
