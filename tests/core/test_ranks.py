import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import dfconf as dc
from dfconf._native.ranking import rank_rows, shuffles
from dfconf.ranks import Draws, Level, RankTest, unpack_signs
from dfconf.ranks.draws import pack_signs


@pytest.mark.parametrize(
    ("alpha", "m", "q"),
    [(1 - 0.9, 100, 10), (0.29, 100, 29), (0.05, 99, 4), (1 / 3, 3, 1), (np.float32(0.01), 100, 1)],
)
def test_level_is_exact(alpha, m, q):
    assert Level.choose(alpha, m) == Level(m, q)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 95}, "alpha=0.05 gives 95%"),
        ({"alpha": 0}, "between 0 and 1"),
        ({"alpha": float("nan")}, "finite"),
        ({"alpha": "0.05"}, "number"),
        ({"alpha": 0.001, "m": 100}, "m=1000"),
        ({"alpha": 0.05, "q": 5}, "not both"),
        ({"q": 100, "m": 100}, "between 1 and 99"),
        ({"m": 100.5}, "integer"),
        ({"m": 10**9}, "1,000,000"),
    ],
)
def test_impossible_levels(options, message):
    with pytest.raises(dc.InputError, match=message):
        Level.choose(**options)


def test_alpha_that_looks_like_a_level_warns():
    with pytest.warns(dc.InputWarning, match="alpha=0.05"):
        assert Level.choose(0.95, 100).q == 95


@given(st.integers(0, 2**70), st.integers(2, 150), st.integers(0, 4), st.integers(1, 3))
def test_a_sign_depends_on_seed_perturbation_and_row_alone(seed, m, first, count):
    whole = Draws(seed).sign_words(200, 0, 8)
    part = Draws(seed).sign_words(m, first, first + count)
    np.testing.assert_array_equal(part, whole[first : first + count, :m])


def test_draws_are_pinned_because_saved_fits_rely_on_them():
    draws = Draws(0)
    assert draws.sign_words(70, 1, 2)[0, [1, 69]].tolist() == [
        1916952631488154729,
        378573883658223607,
    ]
    assert draws.permutations(3, 4, 6)[0].tolist() == [5, 3, 1, 2, 4, 0]
    assert draws.tie_breaks(8).tolist() == [0, 0, 0, 0, 0, 1, 1, 1]
    assert draws.uniforms(2, 3, 1)[0, 0] == 0.561275900246376


def test_signs_are_fair_and_uncorrelated():
    signs = Draws(1).signs(130, 4000)
    assert (signs[0] == 1).all()
    correlations = (signs @ signs.T / 4000)[np.triu_indices(130, 1)]
    assert np.abs(correlations).max() < 5 / np.sqrt(4000)


def test_packing_round_trip():
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (7, 131))
    np.testing.assert_array_equal(unpack_signs(pack_signs(signs), 131)[1:], signs)


def test_shuffles_equal_the_literal_algorithm():
    words = np.random.default_rng(0).integers(0, 2**64, (20, 9), dtype=np.uint64)
    for row, result in zip(words.tolist(), shuffles(words), strict=True):
        order = list(range(9))
        for t, word in enumerate(row):
            other = word % (t + 1)
            order[t], order[other] = order[other], order[t]
        assert result.tolist() == order


def test_permutations_are_uniform():
    _, counts = np.unique(Draws(0).permutations(1, 4801, 4), axis=0, return_counts=True)
    assert len(counts) == 24
    assert chisquare(counts).pvalue > 1e-4


@given(st.lists(st.sampled_from([0, 1, 2, -3, np.inf, np.nan]), min_size=2, max_size=20), st.data())
def test_rank_equals_its_definition(values, data):
    order = np.array(data.draw(st.permutations(range(len(values)))))
    keys = list(zip(np.where(np.isnan(values), np.inf, values), order, strict=True))
    earlier = (order < order[0]).astype(np.uint8)
    assert rank_rows(np.array([values], float), earlier, 0.0)[0] == 1 + sorted(keys).index(keys[0])


def test_values_that_differ_by_rounding_are_tied():
    values = np.array([[0.1 + 0.2, 0.3, 0.3], [1e-33, 0.0, 0.0]])
    assert rank_rows(values, np.array([0, 0, 1], np.uint8), 1e-20).tolist() == [2, 2]


def test_a_constant_statistic_has_a_uniform_rank():
    ranks = [
        RankTest(lambda c: np.ones((len(c), 5)), Draws(seed).tie_breaks(5)).rank(np.zeros((1, 1)))
        for seed in range(1000)
    ]
    assert chisquare(np.bincount(np.ravel(ranks), minlength=6)[1:]).pvalue > 1e-4


def test_a_statistic_of_the_wrong_shape_is_refused():
    with pytest.raises(dc.InputError, match="3 × 5"):
        RankTest(lambda c: c, Draws(0).tie_breaks(5)).rank(np.zeros((3, 2)))


def test_kinds_of_rng():
    assert Draws.from_rng(np.int64(7)).seed == 7
    assert Draws.from_rng(np.random.default_rng(1)) == Draws.from_rng(np.random.default_rng(1))
    assert len({Draws.from_rng(None).seed for _ in range(3)}) > 1
    for bad in (-1, 1.5, "seed", True):
        with pytest.raises(dc.InputError, match="rng"):
            Draws.from_rng(bad)
