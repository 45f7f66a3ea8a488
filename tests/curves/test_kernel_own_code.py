"""A user's function that changed between save and load is refused."""

import numpy as np
import pytest

import dfconf as dc

X = np.linspace(0, 4, 20)
Y = np.sin(X) + 0.3 * np.random.default_rng(0).normal(size=20)
MAKERS = {
    "noise": lambda size: lambda rng, n: np.diag(np.where(rng.random(n) < size, -1.0, 1.0)),
    "gradient": lambda size: lambda coef, e, K: (np.clip(e, -size, size) - 0.2 * coef) @ K,
    "statistic": lambda size: lambda exog, labels, p: abs((labels - p) @ exog[:, 0] ** size),
    "kernel": lambda size: lambda A, B: np.exp(-size * abs(A - B.T)),
}
MODELS = {
    "noise": lambda **own: dc.KernelRidge(Y, X, **own),
    "gradient": lambda **own: dc.PerturbedGradient(Y, X, solve=None, **own),
    "statistic": lambda **own: dc.Classification(Y > 0, X, **own),
    "kernel": lambda **own: dc.Classification(Y > 0, X, statistic="discrepancy", **own),
}


@pytest.mark.parametrize("role", MAKERS)
@pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")
def test_changed_code_is_noticed(role, tmp_path):
    res = MODELS[role](**{role: MAKERS[role](0.5)}).fit(m=40, rng=0)
    res.save(tmp_path / "fit")
    copy = dc.load(tmp_path / "fit", eval_env={role: MAKERS[role](0.5)})
    assert copy.rank_function(0.4) == res.rank_function(0.4)
    with pytest.raises(dc.InputError, match=f"The {role} found at load does not repeat"):
        dc.load(tmp_path / "fit", eval_env={role: MAKERS[role](0.55)})
