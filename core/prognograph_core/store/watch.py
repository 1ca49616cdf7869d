"""Look at one model again and again, and read only what has changed."""

import time
from collections.abc import Mapping

from prognograph_core.bundles.bundle import FILES
from prognograph_core.store.disk import Stamp, stamp
from prognograph_core.store.layout import SET_ASIDE, Layout, fingerprints_of
from prognograph_core.store.ledger import Seal
from prognograph_core.store.survey import Damage, Survey, survey
from prognograph_core.store.versions import expected_versions, version_damage

# A disk can spoil a file and leave its times as they were.
_REREAD_SECONDS = 3600


class Watch:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._stamps: dict[str, Stamp] = {}
        self._survey: Survey | None = None
        self._sound: dict[str, object] = {}  # each version, with what it was found to be sound by
        self._read_at = time.monotonic()

    def look(self) -> Survey:
        if time.monotonic() > self._read_at + _REREAD_SECONDS:
            self._read_at = time.monotonic()
            self._survey = None
            self._sound = {}
        stamps = self._stamps_now()
        # Damage may be a read that failed, which leaves no mark on a file when it passes.
        if not self._survey or self._survey.damage or stamps != self._stamps:
            self._survey = survey(self._layout)
            self._stamps = stamps
        return self._survey

    def damage(self, in_memory: Mapping[str, str]) -> list[Damage]:
        """All of it, as of the last look. `in_memory` has the checksums of versions that were read before."""
        found = self._survey or self.look()
        layout, pointer = self._layout, found.pointer
        if pointer.retired:
            return []
        if not layout.exists():
            return [Damage("folder", layout.folder, "is missing")]
        damage = list(found.damage)
        for version in expected_versions(layout, pointer):
            seal = pointer.seals.get(version)
            if not seal and version in in_memory:
                seal = Seal(manifest=in_memory[version])
            files = [*(f"{version}/{file}" for file in FILES), fingerprints_of(version)]
            basis = seal, pointer.written_off, [self._stamps.get(file) for file in files]
            if self._sound.get(version) != basis:
                own = version_damage(layout, version, seal)
                if new := [own[file] for file in own if file not in pointer.written_off]:
                    damage += new
                else:
                    self._sound[version] = basis
        return damage

    def _stamps_now(self) -> dict[str, Stamp]:
        top = self._layout.folder
        stamps = {"": stamp(self._layout.ledger)}
        for folder, subfolders, files in top.walk():
            subfolders[:] = [name for name in subfolders if name != SET_ASIDE]
            inside = folder.relative_to(top).as_posix()
            stamps |= {f"{inside}/{name}": stamp(folder / name) for name in [*subfolders, *files]}
        return stamps
