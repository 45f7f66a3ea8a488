import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dfconf._inference.sps.sdp import squared_radii_by_sdp
from dfconf._native.bitsums import subset_sums
from dfconf._native.quadratic import quadratic_ranks, squared_radii
from dfconf.ranks import unpack_signs


@given(st.integers(1, 200), st.integers(1, 9), st.integers(1, 40), st.integers(1, 3))
def test_subset_sums_equal_the_matrix_product(n, width, subsets, word_count):
    rng = np.random.default_rng(n)
    rows = rng.normal(size=(n, width))
    units = np.sort(rng.integers(0, 64 * word_count, n))
    words = rng.integers(0, 2**64, (word_count, subsets), dtype=np.uint64)
    left, right = np.triu_indices(width)
    starts = np.searchsorted(units, np.arange(64 * word_count + 1))
    chosen = unpack_signs(words, 64 * word_count)[:, units] > 0
    expected = chosen @ (rows[:, left] * rows[:, right])
    np.testing.assert_allclose(subset_sums(rows, left, right, starts, words), expected, atol=1e-11)


@given(st.integers(1, 6), st.integers(2, 30), st.integers(1, 20))
def test_quadratic_ranks_equal_counting(d, m, k):
    rng = np.random.default_rng(m)
    products, points = rng.normal(size=(m, d + 1, d + 1)) / 2, rng.normal(size=(k, d))
    perturbed = products[1:, :d, d:] - products[1:, :d, :d] @ points.T
    expected = 1 + (np.square(perturbed).sum(axis=1) < np.square(points).sum(axis=1)).sum(axis=0)
    ranks = quadratic_ranks(products, points, np.zeros(m, np.uint8), 0.0, 0.0)
    np.testing.assert_array_equal(ranks, expected)


def radius_of(mu, h):
    mu, h = np.array([mu], float), np.array([h], float)
    return squared_radii(1 - mu**2, mu * h, np.square(h).sum(axis=1))[0]


CASES = [
    ([0.3, -0.8], [1.0, 0.5]),
    ([0.9, 0.1], [0.0, 1.0]),  # the dual's minimum is on its boundary
    ([0.9, 0.1], [1e-9, 1.0]),
    ([0.5, -0.5], [1.0, 2.0]),
    ([0.0, 0.0], [3.0, 4.0]),
    ([0.999, 0.2], [1e-3, 5.0]),
]


@pytest.mark.parametrize(("mu", "h"), CASES)
def test_radius_is_the_farthest_point_of_the_set(mu, h):
    mu, h = np.array(mu), np.array(h)
    angle = np.linspace(0, 2 * np.pi, 400_001)
    rays = np.column_stack([np.cos(angle), np.sin(angle)])
    a, b = rays**2 @ (1 - mu**2), rays @ (mu * h)
    reach = (-b + np.sqrt(b**2 + a * (h @ h))) / a
    assert radius_of(mu, h) == pytest.approx(reach.max() ** 2, rel=1e-7)


@pytest.mark.parametrize(("mu", "h"), CASES)
def test_radius_equals_the_semidefinite_program(mu, h):
    (expected,) = squared_radii_by_sdp(np.diag(mu)[None], np.array([h]), np.array([True]))
    assert radius_of(mu, h) == pytest.approx(expected, rel=1e-6)


def test_radius_of_a_cylinder_and_of_a_point():
    assert radius_of([1.0, 0.2], [0.0, 1.0]) == np.inf
    assert radius_of([0.5, 0.2], [0.0, 0.0]) == 0
