import numpy as np
import pytest

from prognograph_core.columns.profile import Profile, bin_counts
from prognograph_core.columns.schema import Column

NUMBER = Column(name="x", kind="number")


@pytest.mark.parametrize("seed", range(20))
def test_no_training_value_is_flagged_or_stored(seed):
    random = np.random.default_rng(seed)
    cells = random.choice([-1, 1]) * random.lognormal(0, random.uniform(0.1, 1.3), random.integers(6, 3000))
    profile = Profile.of(NUMBER, cells)
    assert profile.low <= cells.min() and cells.max() <= profile.high
    assert not {*profile.edges, profile.low, profile.high} & set(cells.tolist())


def test_an_absurd_training_cell_does_not_stretch_the_range():
    cells = np.append(np.random.default_rng(0).normal(120, 15, 300), 1e12)
    assert 160 < Profile.of(NUMBER, cells).high < 300


def test_the_stability_index_is_near_nothing_by_chance_and_right_for_a_shift():
    random = np.random.default_rng(0)
    profile = Profile.of(NUMBER, random.normal(size=20_000))

    def index(cells):
        return profile.stability_index(bin_counts(profile.edges, cells))

    assert np.mean([index(random.normal(size=100)) for _ in range(200)]) < 0.03
    # Between normals the index is the squared shift, of which deciles lose a little.
    assert index(random.normal(0.5, size=20_000)) == pytest.approx(0.24, abs=0.02)


def test_a_long_tail_still_shows_a_value_in_another_unit():
    """Creatinine in mg/dL, with a few patients in renal failure. In µmol/L a usual one is 88."""
    random = np.random.default_rng(0)
    cells = np.append(random.lognormal(0.1, 0.3, 1400), [4, 5, 6, 7, 8, 9, 10, 12, 14, 22])
    assert 22 < Profile.of(Column(name="creatinine", kind="number"), cells).high < 60
