"""The files of one trained model, written together and verified on reading."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.bundles.upgrade import upgraded_graph, upgraded_manifest
from prognograph_core.errors import BundleError
from prognograph_core.graphs.graph import CausalGraph

MANIFEST_FILE = "manifest.json"
MODEL_FILE = "model.onnx"
GRAPH_FILE = "graph.json"
MECHANISMS_FILE = "mechanisms.onnx"
REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Bundle:
    """`fingerprints` of the rows fitted on are for the store to keep. They are in none of the files."""

    manifest: Manifest
    graph: CausalGraph
    onnx_model: bytes
    report: str | None = None
    fingerprints: bytes | None = None
    mechanisms: bytes | None = None

    def files(self) -> dict[str, bytes]:
        files = {MODEL_FILE: self.onnx_model, GRAPH_FILE: self.graph.model_dump_json().encode()}
        files |= {REPORT_FILE: self.report.encode()} if self.report else {}
        files |= {MECHANISMS_FILE: self.mechanisms} if self.mechanisms else {}
        checksums = {name: _checksum(content) for name, content in files.items()}
        manifest = self.manifest.model_copy(update={"checksums": checksums})
        return files | {MANIFEST_FILE: manifest.model_dump_json(indent=2).encode()}


def read_bundle(folder: Path) -> Bundle:
    def verified(name: str) -> bytes:
        content = (folder / name).read_bytes()
        if _checksum(content) != manifest.checksums.get(name):
            raise ValueError(f"{name} does not match its checksum")
        return content

    try:
        manifest = upgraded_manifest(json.loads((folder / MANIFEST_FILE).read_bytes()))
        graph = upgraded_graph(CausalGraph.model_validate_json(verified(GRAPH_FILE)), manifest)
        report = verified(REPORT_FILE).decode() if REPORT_FILE in manifest.checksums else None
        mechanisms = verified(MECHANISMS_FILE) if MECHANISMS_FILE in manifest.checksums else None
        return Bundle(manifest, graph, verified(MODEL_FILE), report, mechanisms=mechanisms)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BundleError(f"cannot read the bundle in {folder}: {error}") from error


def _checksum(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()
