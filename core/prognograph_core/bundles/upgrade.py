"""From the manifest that any release wrote to today's. Nothing else knows what older bundles look like."""

from typing import Any

from prognograph_core.bundles.manifest import FORMAT_VERSION, Manifest

_EMPTY_IF_ABSENT = ("study", "differences", "class_counts", "calibration", "importance", "profiles")


def upgraded_manifest(fields: dict[str, Any]) -> Manifest:
    """The files on disk stay as they are."""
    if fields["format_version"] > FORMAT_VERSION:
        raise ValueError(f"format version {fields['format_version']} needs a later Prognograph")
    settings = {"most_folds": fields["settings"]["folds"], "baselines": list(fields["baselines"])}
    absent: dict[str, Any] = {name: {} for name in _EMPTY_IF_ABSENT}
    return Manifest.model_validate(absent | fields | {"settings": settings | fields["settings"]})
