"""Read a version and its fingerprints, and check them against their seal."""

import os

from prognograph_core.bundles.bundle import Bundle, read_files, verified_bundle
from prognograph_core.bundles.checksums import checksum
from prognograph_core.errors import BundleError
from prognograph_core.store.layout import Layout, fingerprints_of
from prognograph_core.store.ledger import Pointer, Seal
from prognograph_core.store.survey import Damage


def read_version(layout: Layout, version: str, seal: Seal | None) -> tuple[Bundle, dict[str, bytes]]:
    """The bundle, and its files as they are on disk."""
    folder = layout.folder / version
    files = read_files(folder)
    bundle = verified_bundle(files, folder)
    if seal and bundle.checksum != seal.manifest:
        raise BundleError(f"cannot read the bundle in {folder}: it is not the one stored under that number")
    return bundle, files


def read_fingerprints(layout: Layout, version: str, seal: Seal | None) -> bytes:
    path = layout.folder / fingerprints_of(version)
    content = path.read_bytes() if path.exists() else b""
    if seal and seal.fingerprints not in (None, checksum(content)):
        raise BundleError(
            f"{path} is missing or damaged: put it back from a backup, "
            "or run `prognograph models promote` on the live version to do without it"
        )
    return content


def seal_of(layout: Layout, version: str) -> Seal:
    bundle, _ = read_version(layout, version, None)
    return Seal(manifest=bundle.checksum, fingerprints=checksum(read_fingerprints(layout, version, None)))


def expected_versions(layout: Layout, pointer: Pointer) -> list[str]:
    named = filter(None, [pointer.version, pointer.shadow, *pointer.earlier])
    return sorted({*layout.numbered(), *pointer.seals, *named}, key=int)


def version_damage(layout: Layout, version: str, seal: Seal | None) -> dict[str, Damage]:
    """Under the name by which each could be written off."""
    found = {}
    folder = layout.folder / version
    try:
        read_version(layout, version, seal)
    except BundleError as error:
        cause = str(error).removeprefix(f"cannot read the bundle in {folder}: ")
        problem = f"cannot be read: {cause}" if os.path.lexists(folder) else "is missing"
        found[version] = Damage("versions", folder, problem)
    try:
        read_fingerprints(layout, version, seal)
    except BundleError, OSError:
        file = fingerprints_of(version)
        found[file] = Damage("fingerprints", layout.folder / file, "is missing or damaged")
    return found
