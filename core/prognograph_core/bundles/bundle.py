"""The files of one trained model, written together and verified on reading."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from prognograph_core.bundles.checksums import checksum, fields_checksum
from prognograph_core.bundles.manifest import Manifest
from prognograph_core.bundles.upgrade import is_format_1, upgraded_graph, upgraded_manifest
from prognograph_core.errors import BundleError
from prognograph_core.graphs.graph import CausalGraph

MANIFEST_FILE = "manifest.json"
MODEL_FILE = "model.onnx"
GRAPH_FILE = "graph.json"
MECHANISMS_FILE = "mechanisms.onnx"
REPORT_FILE = "report.html"
FILES = (MANIFEST_FILE, MODEL_FILE, GRAPH_FILE, MECHANISMS_FILE, REPORT_FILE)


@dataclass(frozen=True)
class Bundle:
    """`fingerprints` of the rows fitted on are for the store to keep. They are in none of the files."""

    manifest: Manifest
    graph: CausalGraph
    onnx_model: bytes
    report: str | None = None
    fingerprints: bytes | None = None
    mechanisms: bytes | None = None
    checksum: str = ""  # of the manifest's file, and so of them all, if it was read from files

    def files(self) -> dict[str, bytes]:
        files = {MODEL_FILE: self.onnx_model, GRAPH_FILE: self.graph.model_dump_json().encode()}
        files |= {REPORT_FILE: self.report.encode()} if self.report else {}
        files |= {MECHANISMS_FILE: self.mechanisms} if self.mechanisms else {}
        fields = json.loads(self.manifest.model_dump_json())
        fields["checksums"] = {name: checksum(content) for name, content in files.items()}
        fields["checksums"][MANIFEST_FILE] = fields_checksum(fields)
        return files | {MANIFEST_FILE: json.dumps(fields, indent=2, ensure_ascii=False).encode()}


def read_files(folder: Path) -> dict[str, bytes]:
    try:
        return {name: (folder / name).read_bytes() for name in FILES if (folder / name).exists()}
    except OSError as error:
        raise BundleError(f"cannot read the bundle in {folder}: {error}") from error


def verified_bundle(files: Mapping[str, bytes], source: Path) -> Bundle:
    """`source` is where the files were read from, for the error to name."""

    def present(name: str) -> bytes:
        if name not in files:
            raise ValueError(f"{name} is missing")
        return files[name]

    def verified(name: str) -> bytes:
        if checksum(present(name)) != manifest.checksums.get(name):
            raise ValueError(f"{name} does not match its checksum")
        return files[name]

    try:
        manifest = _verified_manifest(present(MANIFEST_FILE))
        graph = upgraded_graph(CausalGraph.model_validate_json(verified(GRAPH_FILE)), manifest)
        # A manifest of format 1 has no checksum, but the graph has, and it lists the same columns.
        if tuple(graph.nodes) != tuple(manifest.columns.node_names):
            raise ValueError(f"{MANIFEST_FILE} and {GRAPH_FILE} differ in their columns")
        named = {*files, *manifest.checksums}
        report = verified(REPORT_FILE).decode() if REPORT_FILE in named else None
        mechanisms = verified(MECHANISMS_FILE) if MECHANISMS_FILE in named else None
        return Bundle(
            manifest,
            graph,
            verified(MODEL_FILE),
            report,
            mechanisms=mechanisms,
            checksum=checksum(files[MANIFEST_FILE]),
        )
    except (ValueError, AttributeError) as error:
        raise BundleError(f"cannot read the bundle in {source}: {error}") from error


def _verified_manifest(content: bytes) -> Manifest:
    try:
        fields = json.loads(content)
        manifest = upgraded_manifest(fields)
        stated = fields["checksums"].pop(MANIFEST_FILE, None)
    except json.JSONDecodeError, UnicodeDecodeError, ValidationError, LookupError, TypeError, RecursionError:
        raise ValueError(f"{MANIFEST_FILE} is damaged") from None
    if stated != fields_checksum(fields) and (stated or not is_format_1(fields)):
        raise ValueError(f"{MANIFEST_FILE} does not match its checksum")
    return manifest
