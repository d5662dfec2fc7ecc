import numpy as np
import pytest
from scipy.stats import trim_mean

from automl.runtime.blend import Blend, Calibration


@pytest.mark.parametrize("seed", range(5))
def test_a_trimmed_blend_is_the_trimmed_mean_of_members_repeated_by_their_weights(seed):
    rng = np.random.default_rng(seed)
    counts, parts = 1 + rng.multinomial(15, [0.2] * 5), rng.standard_cauchy((5, 30, 3))
    blend = Blend(tuple(counts), (Calibration(),) * 5, trim=0.25)
    assert blend(list(parts)) == pytest.approx(trim_mean(parts.repeat(counts, axis=0), 0.25))


def test_a_light_member_that_strays_moves_no_part_of_a_trimmed_blend():
    blend = Blend((0.3, 0.3, 0.2, 0.2), (Calibration(),) * 4, trim=0.25).of([0, 1, 3])
    assert blend([np.ones(2), np.ones(2), np.array([1e6, -1e6])]) == pytest.approx(1)
