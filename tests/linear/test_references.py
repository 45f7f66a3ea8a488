"""Numbers from other software, and from NIST's Statistical Reference Datasets."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import dfconf as dc

# 99 sign vectors of 21 bits, and the ranks that Kolumbán's SPSToolbox gives under them.
SIGNS = """
0e6499 1e4229 00eb4a 057387 0cfe6f 0c1f2b 0b1fc3 0e5d4e 1984d5 0a6735 07605b 0065e2 0016ef
176236 1f25dd 09b7e3 13dc61 1ba491 0b9814 04f546 16ef4b 06ee02 19abb1 032af4 060006 0b8fa0
096c57 13d7a1 0e652c 0d3af2 1a8560 040341 0db242 066d82 0c72a8 0198c9 0f3a53 086e90 13f358
0ecad6 08625c 085700 1f2df0 1125ac 127bf8 17d898 0595cc 1de7a1 057449 17e041 0319a5 179f5f
0b5f26 080873 1c19b6 0ce75f 0891cc 00b603 13eae1 1426a7 06cf12 149afd 0009f7 1cfa63 012b3f
0e1daf 19c4f5 1a1ae6 111b79 1e3cf2 047b79 1e5714 08e831 166723 0dc4e5 1014d1 1f5b8a 03f8ae
00e678 1f5faa 1087a3 1ac2aa 0049b5 18fad1 1f5fed 1feca6 187fc4 1a2e35 106fee 1b906c 17dfb5
1f844c 121e98 0f8306 0e1c0a 07ddae 08a41b 1e43a6 03251e
"""
RANKS = [
    ([-42.340206, 0.69070689, 0.65284363, 0.046132297], 75),
    ([-39.092213, 0.61381927, 1.7359095, -0.20675891], 45),
    ([-40.902194, 0.36293325, 2.1096137, -0.086018278], 91),
    ([-30.680977, 0.59401931, 0.39761799, 0.028120683], 86),
    ([-45.907294, 0.33963296, 1.8309712, 0.029386513], 87),
    ([-34.27039, 0.82585531, 0.99537677, -0.24798911], 97),
    ([-37.976584, 1.771007, -2.2627429, -0.028445888], 100),
    ([-47.0768, 0.94353444, 0.17448259, 0.038684925], 95),
]


def test_stackloss_ranks_equal_spstoolbox():
    signs = [[2 * int(bit) - 1 for bit in f"{int(word, 16):021b}"] for word in SIGNS.split()]
    data = sm.datasets.stackloss.load_pandas().data
    res = dc.sps("STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC", data).fit(q=5, signs=signs)
    assert res.rank([theta for theta, _ in RANKS]).tolist() == [rank for _, rank in RANKS]


def test_longley_to_ten_digits():
    data = sm.datasets.longley.load_pandas().data
    params = dc.sps("TOTEMP ~ .", data).fit(rng=0).params
    certified = [-3482258.63459582, 15.0618722713733, 1829.15146461355]
    np.testing.assert_allclose(params[["Intercept", "GNPDEFL", "YEAR"]], certified, rtol=1e-10)


@pytest.mark.parametrize(("base", "digits"), [(1.0, 8.5), (0.1, 11)], ids=["Wampler1", "Wampler2"])
def test_wampler_polynomials(base, digits):
    truth = base ** np.arange(6)
    data = pd.DataFrame({"x": range(21), "y": np.polyval(truth[::-1], np.arange(21.0)).round(5)})
    res = dc.sps("y ~ " + " + ".join(f"I(x**{p})" for p in range(1, 6)), data).fit(rng=0)
    np.testing.assert_allclose(res.params, truth, rtol=10**-digits)


def test_a_design_as_ill_conditioned_as_filip_is_accepted():
    X = np.vander(np.linspace(-8.8, -3.1, 82), 11)
    y = np.random.default_rng(0).normal(size=82)
    res = dc.SPS(y, X).fit(rng=0)
    smooth = np.polynomial.Chebyshev.fit(X[:, -2], y, 10)(X[:, -2])
    np.testing.assert_allclose(res.fittedvalues, smooth, atol=1e-5)
    assert np.isfinite(res.conf_int()).all(axis=None)
