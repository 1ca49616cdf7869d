"""One version as one file, to take to another site. It is a plain tar, and is never unpacked to disk."""

import io
import tarfile
from collections.abc import Mapping
from pathlib import Path

from prognograph_core.bundles.bundle import FILES, MANIFEST_FILE, Bundle, verified_bundle
from prognograph_core.bundles.checksums import checksum
from prognograph_core.documents import document, replacing
from prognograph_core.errors import BundleError, LimitError, quoted

MAX_ARCHIVE_BYTES = 256 * 2**20
_MAX_JSON_BYTES = 32 * 2**20
# A manifest of format 1 has no checksum of its own.
_SEAL_FILE = "seal"


def write_archive(path: Path, files: Mapping[str, bytes]) -> None:
    members = {**files, _SEAL_FILE: checksum(files[MANIFEST_FILE]).encode()}
    with replacing(path) as draft, draft.open("wb") as out, tarfile.open(fileobj=out, mode="w|") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def read_archive(path: Path) -> tuple[Bundle, dict[str, bytes]]:
    """The verified bundle, and its files."""
    with document(path, MAX_ARCHIVE_BYTES) as content:
        files = _members(content)
    seal = files.pop(_SEAL_FILE, None)
    bundle = verified_bundle(files, path)
    if seal != bundle.checksum.encode():
        raise BundleError(f"cannot read the bundle in {path}: it is not the one that was exported")
    return bundle, files


def _members(content: bytes) -> dict[str, bytes]:
    files = {}
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            for member in archive:
                name, is_plain = member.name, member.isreg() and not member.issparse()
                if name not in (*FILES, _SEAL_FILE) or name in files or not is_plain:
                    raise BundleError(f"it holds {quoted(name)}, which `models export` does not write")
                if name.endswith(".json") and member.size > _MAX_JSON_BYTES:
                    raise LimitError(f"its {name} is larger than the limit of {_MAX_JSON_BYTES:,} bytes")
                files[name] = content[member.offset_data : member.offset_data + member.size]
    except BundleError, LimitError:
        raise
    except tarfile.TarError, ValueError, OverflowError, RecursionError:
        raise BundleError("it is cut off, or is not a file from `models export`") from None
    return files
