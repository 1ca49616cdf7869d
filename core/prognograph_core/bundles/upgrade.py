"""From what any release wrote to today's form. Nothing else knows what older bundles look like."""

from typing import Any

from prognograph_core.bundles.manifest import FORMAT_VERSION, Manifest
from prognograph_core.columns.coding import Coding
from prognograph_core.graphs.graph import CausalGraph
from prognograph_core.timing.assumptions import Assumption, Stage
from prognograph_core.timing.exogenous import is_exogenous

_EMPTY_IF_ABSENT = (
    "study",
    "differences",
    "class_counts",
    "calibration",
    "importance",
    "profiles",
    "assumptions",
)
_MAX_GRADES = 4


def upgraded_manifest(fields: dict[str, Any]) -> Manifest:
    """The files on disk stay as they are."""
    if fields["format_version"] > FORMAT_VERSION:
        raise ValueError(f"format version {fields['format_version']} needs a later Prognograph")
    settings = {"most_folds": fields["settings"]["folds"], "baselines": list(fields["baselines"])}
    absent: dict[str, Any] = {name: {} for name in _EMPTY_IF_ABSENT}
    manifest = Manifest.model_validate(absent | fields | {"settings": settings | fields["settings"]})
    if manifest.format_version == 1:
        return manifest.model_copy(update={"assumptions": _exogenous(manifest)})
    return manifest


def is_format_1(fields: dict[str, Any]) -> bool:
    """By more than its word, since a manifest of that format needs no checksum."""
    return fields["format_version"] == 1 and "assumptions" not in fields


def upgraded_graph(graph: CausalGraph, manifest: Manifest) -> CausalGraph:
    """Format 1 did not say whether a graph was learnt."""
    if manifest.format_version > 1:
        return graph
    knowledge: Any = manifest.settings.get("knowledge", {})
    return graph.model_copy(update={"learnt": not knowledge.get("complete")})


def _exogenous(manifest: Manifest) -> dict[str, Assumption]:
    """Format 1's graph may have arrows into age or sex, which what-if must not follow."""
    found = {}
    for column in manifest.columns.columns:
        deciles = manifest.profiles[column.name].edges if column.name in manifest.profiles else (0,)
        coding = Coding(levels=tuple(range(len(column.levels) or 2)))
        if column.kind == "number":
            coding = Coding(
                levels=deciles if len(deciles) <= _MAX_GRADES else (), low=deciles[0], is_whole=True
            )
        if is_exogenous(column, coding):
            found[column.name] = Assumption(stage=Stage.EXOGENOUS)
    return found
