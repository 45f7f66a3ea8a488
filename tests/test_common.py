"""What every model must do. A family lists its models in ``tests/<family>/cases.py``.

A case is the entry point, a formula on the columns of `DATA`, and the options. Its `OFFERS`
name which of predict, predict_interval, rank, params and conf_int its results have.
"""

import copy
import inspect
import pickle
import re
import sys
import types
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dfconf as dc
from dfconf._base.model import Model

TESTS = Path(__file__).parent
HOSTILE = "<b>50%_{x}&$a$"


def make_data(n=80):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "z", "noise", "v"])
    return data.assign(
        y=1 + data.x + 0.5 * data.noise,
        label=np.where(data.x > rng.logistic(size=n), "yes", "no"),
        g=rng.choice(list("abc"), n),
        unit=rng.permutation(np.arange(n) % 16),
        treated=rng.permutation(np.arange(n) % 2),
        instrument=data.x + 0.5 * data.v,
    )


def module_from(name, source):
    """A module that pickle can find."""
    module = sys.modules[name] = types.ModuleType(name)
    exec(source, vars(module))
    return module


DATA = make_data()
PAGE = (TESTS.parent / "docs" / "development.md").read_text(encoding="utf-8")
DOCUMENTED = module_from("median_family", re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
CASES = {"documented": (DOCUMENTED.Median.from_formula, "y ~ x", {})}
OFFERS = {"documented": "predict rank params conf_int"}
for path in sorted(TESTS.glob("*/cases.py")):
    listed = module_from(f"{path.parent.name}_cases", path.read_text(encoding="utf-8"))
    CASES, OFFERS = CASES | listed.CASES, OFFERS | listed.OFFERS
pytestmark = pytest.mark.parametrize("case", CASES)


def model_of(case, data=DATA, formula=None, **more):
    entry, own, options = CASES[case]
    return entry(formula or own, data, **options, **more)


def fit(model, **settings):
    small = {"m": 40} if "m" in inspect.signature(model.fit).parameters else {}
    return model.fit(**{"rng": 0, **small, **settings})


@cache
def fitted(case):
    return fit(model_of(case))


def offers(case, name):
    return name in OFFERS[case].split()


def answers(case, res):
    found = [[res.nobs]]
    if offers(case, "predict"):
        found.append(res.predict(DATA).iloc[-5:])
    if offers(case, "predict_interval"):
        found.append(res.predict_interval(DATA[:5]))
    if offers(case, "rank"):
        found.append(res.rank(np.outer([0.7, 0.9, 1.05], res.params) + 0.01))
    if offers(case, "conf_int"):
        found += [res.params, res.conf_int()]
    return np.concatenate([np.ravel(part) for part in found]).tolist()


def test_results_cannot_be_changed(case):
    data = DATA.copy()
    res = fit(model_of(case, data))
    before = answers(case, res)
    for name in ("nobs", "guarantee", "anything"):
        with pytest.raises(AttributeError):
            setattr(res, name, 0)
    data.loc[:, ["x", "y"]] = 0.0
    if offers(case, "params"):
        params = res.params
        params.iloc[0] = 1e9
    res.model.design = None
    assert answers(case, res) == before


def test_the_seed_decides_the_answer_and_the_threads_do_not(case):
    res = fitted(case)
    assert answers(case, fit(res.model, rng=res.seed, workers=1)) == answers(case, res)
    assert answers(case, fit(model_of(case), workers=3)) == answers(case, res)


@pytest.mark.parametrize("how", ["save", "pickle", "deepcopy"])
def test_a_copy_gives_the_same_answers(case, how, tmp_path):
    res = fitted(case)
    text = str(res.summary())
    if how == "save":
        res.save(tmp_path / "fit")
        again = dc.load(tmp_path / "fit", eval_env=CASES[case][2])
    else:
        again = pickle.loads(pickle.dumps(res)) if how == "pickle" else copy.deepcopy(res)
    assert answers(case, again) == pytest.approx(answers(case, res), rel=1e-12)
    assert (again.guarantee, type(again.model)) == (res.guarantee, type(res.model))
    assert str(again.summary()) == text


def test_missing_rows_are_dropped_and_counted_or_refused(case):
    # At the start, since a series may not have a gap.
    data = pd.concat([DATA[:2].mask(DATA.notna()).set_axis([-2, -1]), DATA]).astype(
        DATA.select_dtypes("float").dtypes.to_dict()
    )
    res = fit(model_of(case, data))
    assert res.n_dropped == fitted(case).n_dropped + 2
    assert answers(case, res) == pytest.approx(answers(case, fitted(case)), rel=1e-9)
    with pytest.raises(dc.InputError, match="missing"):
        model_of(case, data, missing="raise")


def test_every_answer_is_labelled(case, ax):
    res = fitted(case)
    claim, text = res.guarantee, " ".join(str(res.summary()).split())
    assert isinstance(claim, dc.Guarantee) and 0 < claim.level < 1 and not claim.doubts
    assert claim.kind in text and "".join(claim.assumes.split()) in "".join(text.split())
    if offers(case, "predict_interval"):
        assert res.predict_interval(DATA[:3]).attrs["guarantee"] == str(claim)
    if offers(case, "conf_int"):
        assert res.conf_int().attrs["guarantee"] == str(claim)
        assert list(res.conf_int().attrs["kinds"]) == list(res.params.index)
        assert res.pvalues.attrs["guarantee"].startswith(claim.kind)
        assert res.test_terms().attrs["guarantee"].startswith(("exact", claim.kind))
        test = res.test({res.params.index[-1]: 0})
        assert test.guarantee in ("exact", "guaranteed", "approximate") and test.pvalue <= 1
        # One event disproves a risk of zero outright.
        assert test.pvalue > 0 or case == "risks"
        assert claim.kind in res.plot_intervals(ax=ax).get_legend().get_texts()[0].get_text()
        assert claim.kind in str(dc.compare(res))
        assert res.conf_int(kind="wald").equals(res.conf_int(kind="asymptotic"))


def test_a_users_text_stays_text(case):
    response = re.match(r"\w+", CASES[case][1])[0]
    formula = re.sub(rf"\b{response}\b", f"Q('{HOSTILE}')", CASES[case][1])
    summary = fit(model_of(case, DATA.rename(columns={response: HOSTILE}), formula)).summary()
    assert HOSTILE in summary.as_text() and HOSTILE in summary.as_csv()
    assert "<b>" not in summary.as_html() and "&lt;b&gt;" in summary.as_html()
    assert r"50\%\_\{x\}\&\$a\$" in summary.as_latex()
    assert max(map(len, summary.as_text().splitlines())) <= 100


def test_it_can_be_studied(case):
    runs = 2 if case.startswith("ennreg") else 30
    frame = dc.coverage_study(model_of(case), replications=runs, m=40, rng=0).frame
    promised = frame[frame.guarantee.isin(["exact", "guaranteed"])]
    # At 90%, a correct method misses more than 10 of 30 with probability below 1e-4.
    assert frame.coverage.between(0, 1).all() and len(frame)
    # With a row held out the folds of CV+ differ in size, for which its bound is not proven.
    assert len(promised) or not fitted(case).guarantee.holds or case == "conformal-cv"
    assert (promised.coverage >= 20 / 30).all()


def test_it_is_a_public_model_and_none_lacks_a_case(case):
    public = {item for item in map(dc.__getattr__, dc.__all__) if inspect.isclass(item)}
    listed = {entry.__self__ for entry, _, _ in CASES.values()}
    assert {item for item in public if issubclass(item, Model)} <= listed
    assert case == "documented" or CASES[case][0].__self__ in public
