"""The clock of a series is its index, a column of dates, or the column that time= names."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

N = 40
MONTHS = pd.date_range("1998-05-01", periods=N, freq="MS")
DAYS = pd.date_range("2021-02-20", periods=N)
QUARTERS = pd.period_range("1995Q2", periods=N, freq="Q")
DAY_FORMS = ["%d/%m/%Y", "%m/%d/%y", "%Y-%m-%d", "%d.%m.%Y"]
CLOCKS = {
    "periods": {"when": QUARTERS},
    "period objects": {"when": QUARTERS.astype(object)},
    "two dates": {"start": DAYS, "end": DAYS + pd.Timedelta("1D")},
    "beside one date": {"when": DAYS, "downloaded": DAYS[-1]},
    "date objects": {"when": DAYS.date},
    "categories": {"when": pd.Categorical(DAYS)},
    "months": {"when": MONTHS.strftime("%Y-%m")},
    **{form: {"when": DAYS.strftime(form)} for form in DAY_FORMS},
    **{
        kind: {"when": pd.array(DAYS, dtype=f"{kind}[pyarrow]")}
        for kind in ("timestamp[us]", "timestamp[ns, tz=UTC]", "date32")
    },
}
MODELS = [
    lambda data, **options: dc.arx("y ~ u", data, **options),
    lambda data, **options: dc.box_jenkins("y ~ u", data, nf=1, **options),
    lambda data, **options: dc.garch("y", data, **options),
]
PLAIN = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 2)), columns=["y", "u"])


@pytest.fixture(scope="module")
def fits():
    return [model(PLAIN).fit(m=20, rng=0) for model in MODELS]


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_rows_out_of_order_are_refused(clock, fits):
    data = PLAIN.assign(**clock)
    backwards = data[::-1].reset_index(drop=True)
    shuffled = data.sample(frac=1, random_state=0, ignore_index=True)
    for model, fit in zip(MODELS, fits, strict=True):
        model(data)
        model(backwards, check_time=False)
        assert fit.predict(data).equals(fit.predict(PLAIN))
        for call, rows in product((model, fit.predict), (backwards, shuffled)):
            with pytest.raises(dc.InputError, match="not sorted in time"):
                call(rows)


def test_the_clock_may_be_the_index_or_among_the_arrays():
    with pytest.raises(dc.InputError, match="index is not sorted"):
        dc.GARCH(PLAIN.y.set_axis(MONTHS.strftime("%b %Y"))[::-1])
    with pytest.raises(dc.InputError, match="'year' is not sorted"):
        dc.ARX(PLAIN.y, PLAIN[["u"]].assign(year=2000 - np.arange(N)), time="year")


@pytest.mark.parametrize("times", [1950 + np.arange(N), QUARTERS.astype(str), DAYS])
def test_a_named_column_is_the_clock(times, tmp_path):
    data = PLAIN.assign(when=times, due=DAYS[::-1])
    for model in (*MODELS, partial(dc.select_orders, "y ~ u", na=1, nb=1, nk=1)):
        model(data, time="when")
        with pytest.raises(dc.InputError, match="'when' is not sorted"):
            model(data[::-1].reset_index(drop=True), time="when")
    MODELS[0](data, time="when").fit(m=20).save(tmp_path / "fit")
    with pytest.raises(dc.InputError, match="'when' has a gap"):
        dc.load(tmp_path / "fit").predict(data.drop(5).reset_index(drop=True))
    with pytest.raises(dc.InputError, match="Did you mean when"):
        MODELS[0](data, time="wehn")


def test_arrow_timestamps_give_the_sampling_time_and_the_next_labels():
    data = PLAIN.assign(when=pd.array(DAYS, dtype="timestamp[us][pyarrow]"))
    for frame in (data, data.set_index("when")):
        res = dc.arx("y ~ 1", frame).fit(m=20)
        assert res.sampling_time == 86_400
    assert res.forecast(1).index[0] == DAYS[-1] + pd.Timedelta("1D")


@pytest.mark.filterwarnings("error")
def test_a_tiny_numerator_keeps_its_gain():
    data = PLAIN.assign(y=PLAIN.y + PLAIN.u.rolling(3).sum().shift(1))
    usual, tiny = (
        dc.arx("y ~ u", data.assign(u=unit * data.u), nb=3).fit(m=20) for unit in (1, 1e15)
    )
    assert 1e15 * tiny.to_control().dcgain() == pytest.approx(usual.to_control().dcgain())
    np.testing.assert_allclose(1e15 * tiny.to_lti().num, usual.to_lti().num)


@pytest.mark.parametrize(
    "columns",
    [
        {"count": np.linspace(2100, 2021, N).round(), "year": 2000 - np.arange(N)},
        {"u": 2000 - np.arange(N)},
        {"y": 2000 - np.arange(N)},
        {"level": np.linspace(2000, 1900, N), "stock": 500 - np.arange(N)},
        {"time_to_expiry": N - np.arange(N), "days": N - np.arange(N)},
        {"time": 9 + np.sort(np.random.default_rng(0).exponential(size=N))[::-1]},
        {"year": MONTHS.year, "vintage": 2000 - np.arange(N)},
        {"opened": DAYS, "due": DAYS[::-1]},
        {"month": np.where(np.arange(N) < 20, 12, 1)},
        {"yr": np.where(np.arange(N) < 20, 99, 0)},
        {"name": [f"run {N - j}" for j in range(N)], "who": ["Mary", "Jan"] * 20},
    ],
)
def test_other_falling_columns_are_no_clock(columns):
    assert dc.arx("y ~ u", PLAIN.assign(**columns)).design.nobs == N
