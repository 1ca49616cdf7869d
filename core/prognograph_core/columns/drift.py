"""How far new patients' columns are from those that a model was fitted on."""

from collections.abc import Mapping

from pydantic import BaseModel

from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import Profile, bin_counts
from prognograph_core.columns.schema import Schema

LARGE_PSI = 0.25


class Drift(BaseModel, frozen=True):
    """A column in the new patients, against those that the live model was fitted on."""

    psi: float  # the population stability index, less what chance alone would give
    missing_before: float
    missing_now: float

    @classmethod
    def of(cls, before: Profile, cells: Floats) -> Drift:
        counts = bin_counts(before.edges, cells)
        return cls(
            psi=before.stability_index(counts),
            missing_before=before.missing_share,
            missing_now=counts[-1] / len(cells),
        )


def drift_of(profiles: Mapping[str, Profile], schema: Schema, inputs: Floats) -> dict[str, Drift]:
    """Of each predictor that has a profile, the largest first."""
    columns = zip(schema.predictor_names, inputs.T, strict=True)
    found = {name: Drift.of(profiles[name], cells) for name, cells in columns if name in profiles}
    return dict(sorted(found.items(), key=lambda pair: -pair[1].psi))
