import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

from beyondtask.methods.calibration import Reliability, mutual_information, stability
from beyondtask.methods.geometry import effective_rank, histogram_entropy


@given(st.integers(0, 99), st.integers(1, 40), st.integers(2, 5))
def test_calibration_errors_match_a_loop_over_bins(seed, samples, classes):
    random = np.random.default_rng(seed)
    p = random.multinomial(20, random.dirichlet([0.5] * classes, samples)) / 20  # some on edges
    labels = random.integers(classes, size=samples)
    gaps, sizes = [], []
    for tenth in range(10):
        if (inside := (tenth / 10 < p.max(1)) & (p.max(1) <= (tenth + 1) / 10)).any():
            gaps.append(abs(p[inside].max(1).mean() - (p.argmax(1) == labels)[inside].mean()))
            sizes.append(inside.sum())
    found = Reliability.of(p, labels)
    assert found.expected_error == pytest.approx(np.average(gaps, weights=sizes))
    assert found.maximum_error == pytest.approx(max(gaps))


@given(st.integers(0, 99))
def test_mutual_information_is_that_of_the_joint_table(seed):
    p = np.random.default_rng(seed).dirichlet([1, 1, 1], 6)
    joint = p / 6
    independent = joint.sum(0) * joint.sum(1, keepdims=True)
    assert mutual_information(p) == pytest.approx((joint * np.log2(joint / independent)).sum())


def test_sure_and_unsure_outputs():
    sure, unsure = np.eye(4), np.full((4, 4), 0.25)
    assert [mutual_information(sure), stability(sure)] == pytest.approx([2, 1 - 3**0.5 / 4])
    assert [mutual_information(unsure), stability(unsure)] == pytest.approx([0, 1])


@pytest.mark.parametrize("rank", [1, 3, 6])
def test_effective_rank_counts_equal_directions(rank):
    axes = ortho_group.rvs(6, random_state=0)[:rank]
    assert effective_rank(7 + 3 * np.concatenate([axes, -axes])) == pytest.approx(rank, rel=1e-4)


def test_spread_and_constant_features():
    assert histogram_entropy(np.arange(100.0).reshape(20, 5)) == pytest.approx(np.log2(10))
    constant = np.full((7, 3), 1e20 / 3, dtype=np.float32)
    assert (histogram_entropy(constant), effective_rank(constant)) == (0, 0)
