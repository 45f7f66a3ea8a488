"""A series saved newest first is refused, whatever its clock, and no other is."""

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

N = 40
MONTHS = pd.date_range("1998-05-01", periods=N, freq="MS")
DAYS = pd.date_range("2021-02-20", periods=N)
MINUTES = pd.date_range("2021-02-20 23:40", periods=N, freq="min")
QUARTERS = pd.period_range("1995Q2", periods=N, freq="Q")
MONTH_FORMS = ["%b %Y", "%B %Y", "%b-%y", "%Y %b", "%YM%m", "%m/%Y", "%Y-%m", "%Y%m", "%b", "%Y"]
DAY_FORMS = ["%d %b %Y", "%B %d, %Y", "%d/%m/%Y", "%m/%d/%y", "%Y%m%d", "%G-W%V", "%b %d", "%a"]
CLOCKS = {
    "year and month": {"year": MONTHS.year, "month": MONTHS.month},
    "year and month name": {"Year": MONTHS.year, "Month": MONTHS.month_name()},
    "fiscal year": {"fiscal_year": MONTHS.year + (MONTHS.month > 6), "month": MONTHS.month},
    "years": {"YEAR": 1950 + np.arange(N)},
    "repeated years": {"year": MONTHS.year},
    "nullable years": {"yr": pd.array([None, *MONTHS.year[1:]], dtype="Int64")},
    "years as levels": {"year": pd.Categorical(MONTHS.year)},
    "two-digit years": {"yr": MONTHS.year % 100},
    "unnamed years": {"vuosi": 1950 + np.arange(N)},
    "decimal years": {"time": 1950 + np.arange(N) / 12},
    "month and day": {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day},
    "hours": {"hour": 9 + np.arange(N) % 8},
    "yyyymm": {"ym": 100 * MONTHS.year + MONTHS.month},
    "yyyymmdd": {"date": DAYS.strftime("%Y%m%d").astype(int)},
    "unix": {"timestamp": 1_600_000_000 + 60 * np.arange(N)},
    "seconds": {"Time (s)": 0.1 * np.arange(N)},
    "counter": {"t": np.arange(N)},
    "periods": {"when": QUARTERS},
    "2000Q1": {"when": QUARTERS.astype(str)},
    "Q1 2000": {"when": QUARTERS.strftime("Q%q %Y")},
    "two dates": {"start": DAYS, "end": DAYS + pd.Timedelta("1D")},
    "date objects": {"when": DAYS.date},
    "date and time": {"Date": MINUTES.strftime("%d %b %Y"), "Time": MINUTES.strftime("%H:%M")},
    "time of day": {"at": MINUTES.strftime("%I:%M %p")},
    **{form: {"when": MONTHS.strftime(form)} for form in MONTH_FORMS},
    **{form: {"when": DAYS.strftime(form)} for form in DAY_FORMS},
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
def test_newest_first_is_refused(clock, fits):
    data = PLAIN.assign(**clock)
    backwards = data[::-1].reset_index(drop=True)
    for model, fit in zip(MODELS, fits, strict=True):
        model(data)
        model(backwards, check_time=False)
        assert fit.predict(data).equals(fit.predict(PLAIN))
        for call in (model, fit.predict):
            with pytest.raises(dc.InputError, match="not sorted in time"):
                call(backwards)


def test_the_clock_may_be_the_index_or_among_the_arrays():
    with pytest.raises(dc.InputError, match=r"index .* from Aug 2001 to May 1998"):
        dc.GARCH(PLAIN.y.set_axis(MONTHS.strftime("%b %Y"))[::-1])
    with pytest.raises(dc.InputError, match="'year'"):
        dc.ARX(PLAIN.y, PLAIN[["u"]].assign(year=2000 - np.arange(N)))


def test_a_row_counter_does_not_overrule_the_calendar():
    with pytest.raises(dc.InputError, match="'year'"):
        dc.arx("y ~ u", PLAIN.assign(t=np.arange(N), year=2000 - np.arange(N)))


@pytest.mark.parametrize(
    "columns",
    [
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
