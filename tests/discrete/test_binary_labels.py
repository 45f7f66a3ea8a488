"""The positive class, and the check for separation."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import expit

import dfconf as dc

X = np.linspace(-2, 2, 40)
EVENT = (X + np.sin(40 * X**3) > 0) * 1
both_models = pytest.mark.parametrize("model", [dc.classification, dc.ls_svc])


def fit(model, labels, dtype=None, formula="y ~ x", **options):
    data = pd.DataFrame({"x": X, "y": pd.Series(np.array(labels)[EVENT], dtype=dtype)})
    return model(formula, data, **options).fit(m=20, rng=0)


@both_models
@pytest.mark.parametrize("dtype", [None, "category"])
@pytest.mark.parametrize(
    "labels",
    [("no", "Yes"), ("fail", "Pass"), ("No", "yes"), ("-1", "+1"), ("2", "10"), ("FALSE", "true")],
)
def test_spelling_does_not_decide_the_positive_class(model, labels, dtype):
    res = fit(model, labels, dtype)
    assert res.classes == labels
    assert res.params.equals(fit(model, (0, 1)).params)


@pytest.mark.parametrize("model", [dc.classification, dc.logit])
@pytest.mark.parametrize(
    "labels", [("control", "case"), ("alive", "dead"), ("Female", "Male"), ("F", "M"), ("a", "A")]
)
def test_labels_that_do_not_say_which_is_the_event_are_refused(model, labels):
    for dtype in (None, "category"):
        with pytest.raises(dc.InputError, match=f"ambiguous.*positive='{labels[1]}'"):
            fit(model, labels, dtype)
    expected = fit(model, (0, 1)).params
    assert fit(model, labels, positive=labels[1]).params.equals(expected)
    assert fit(model, labels, pd.CategoricalDtype(labels, ordered=True)).params.equals(expected)
    assert fit(model, labels, formula=f"C(y, levels={list(labels)}) ~ x").params.equals(expected)


@both_models
@pytest.mark.parametrize(
    ("labels", "positive"),
    [(("control", "case"), "Case"), ((1, 0), 0), ((True, False), False), ((0.7, 0.2), 0.2)],
)
def test_positive_chooses(model, labels, positive, tmp_path):
    res = fit(model, labels, positive=positive)
    assert res.params.equals(fit(model, (0, 1)).params)
    assert res.predict_class({"x": [-2, 2]}).tolist() == list(labels)
    res.save(tmp_path / "fit")
    assert dc.load(tmp_path / "fit").classes == labels


@pytest.mark.parametrize("model", [dc.Classification, dc.LSSVC])
def test_positive_on_arrays(model):
    assert model(1 - EVENT, X, positive=0).fit().params.equals(model(EVENT, X).fit().params)


@both_models
def test_what_is_not_two_labels_is_refused(model):
    for labels in [(0.2, 0.7), (0, 0.5), ("0.2", "0.7")]:
        with pytest.raises(dc.InputError, match="holds proportions"):
            fit(model, labels)
    with pytest.raises(dc.InputError, match="holds proportions"):
        model("y ~ x", {"x": X, "y": expit(X)})
    with pytest.raises(dc.InputError, match="only in letter case"):
        model("y ~ x", {"x": range(3), "y": ["yes", "Yes", "no"]})
    for positive in ("maybe", ["yes"], 1):
        with pytest.raises(dc.InputError, match="positive must be one of"):
            fit(model, ("no", "yes"), positive=positive)


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_a_fit_well_inside_needs_no_linear_program(family, monkeypatch):
    monkeypatch.delattr("scipy.optimize.linprog")
    rng = np.random.default_rng(0)
    exog = rng.normal(size=(20_000, 4))
    y = rng.random(len(exog)) < expit(3 * exog.sum(axis=1))
    assert not dc.Classification(y, exog, family=family).fit(m=20).separated


@pytest.mark.parametrize(("n", "runs"), [(12, 40), (5000, 4)])
def test_separation_equals_its_definition(n, runs):
    rng, found, expected = np.random.default_rng(n), [], []
    for run in range(runs):
        exog = np.column_stack([np.ones(n), rng.normal(size=n), np.arange(n) < 3])
        y = rng.random(n) < expit(4 * exog[:, 1])
        y[:3] = True, True, run % 2
        signed = exog * (2 * y - 1)[:, None]
        # The classes overlap if positive weights balance the rows.
        expected.append(not linprog(np.zeros(n), None, None, signed.T, [0] * 3, (1, None)).success)
        found.append(dc.Classification(y, exog).fit(m=20).separated)
    assert found == expected and 0 < sum(found) < runs


def test_the_default_seed_is_zero():
    assert dc.Classification([0, 1, 0, 1, 1], np.arange(5.0)).fit().seed == 0


def test_ls_svc_has_one_name_for_its_penalty():
    with pytest.raises(TypeError, match="ridge"):
        dc.ls_svc("y ~ x", {"x": range(4), "y": [0, 1, 0, 1]}, lam=1.0, ridge=3.0)
