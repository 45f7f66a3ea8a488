import numpy as np
import pytest

from dfconf._numerics.newton import LogLikelihood, newton

COUNTS = np.array([3.0, 40.0])


def poisson(point):
    means = np.exp(point)
    return LogLikelihood(COUNTS @ point - means.sum(), COUNTS - means, np.diag(means))


@pytest.mark.parametrize(
    "options", [{}, {"levenberg": True}, {"armijo": 0.3}, {"step_length": np.linalg.norm}]
)
def test_it_finds_free_and_restricted_maxima(options):
    start = np.array([-1.0, -1.0])
    found = newton(poisson, start, **options)
    assert found.converged
    np.testing.assert_allclose(np.exp(found.point), COUNTS, rtol=1e-5)
    equal = newton(poisson, start, free=np.ones((2, 1)), **options)
    np.testing.assert_allclose(np.exp(equal.point), COUNTS.mean(), rtol=1e-5)


def test_it_says_when_it_ran_out_of_steps():
    assert not newton(poisson, np.zeros(2), max_steps=1).converged
