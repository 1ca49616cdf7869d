"""Stand-ins for blank parents, by predictive mean matching on the other parents."""

import numpy as np

from prognograph_core.cells import Floats

_NEAREST = 10


def with_donors(states: Floats, generator: np.random.Generator) -> Floats:
    """[parents, n], with each NaN replaced by the value of a patient who is otherwise alike."""
    is_blank, filled = np.isnan(states), np.nan_to_num(states)
    others = np.vstack([np.ones(states.shape[1]), filled, is_blank])
    for place, blank in enumerate(is_blank):
        if blank.any() and not blank.all():
            seen, known = (
                states[place, ~blank],
                np.delete(others, [1 + place, 1 + len(states) + place], axis=0),
            )
            expected = np.linalg.lstsq(known[:, ~blank].T, seen)[0] @ known
            expected += generator.normal(0, 1e-6, len(expected))  # or all who tie would get the same donors
            order = np.argsort(expected[~blank])
            near = np.searchsorted(expected[~blank][order], expected[blank])
            near += generator.integers(-_NEAREST, _NEAREST, len(near))
            filled[place, blank] = seen[order[near.clip(0, len(seen) - 1)]]
    return filled
