"""Split regression, class sets and streams on 10⁵ rows, against MAPIE with the same estimator."""

import warnings

import numpy as np
import pandas as pd
from timing import Row, best_times, peak_megabytes, show

import dfconf as dc

N, STREAM = 100_000, 300


def sample(seed, n=N):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 10))
    labels = (X[:, :5] + rng.gumbel(size=(n, 5))).argmax(axis=1)
    return X, X.sum(axis=1) + rng.standard_t(5, n), labels


def pair(ours, theirs, estimator, X, y, new, ask, prefit, peer_options=None, **options):
    """Both fit on half of the rows, unless ``prefit``, calibrate on the rest, and predict."""
    half = 0 if prefit else N // 2

    def own():
        model = ours(y, X, estimator=estimator, prefit=prefit, **options)
        return getattr(model.fit(rng=0), ask)(new)

    def peer():
        model = theirs(estimator, confidence_level=0.9, prefit=prefit, **(peer_options or {}))
        if prefit:
            return getattr(model.conformalize(X, y), ask)(new)
        train, held, y_train, y_held = train_test_split(X, y, test_size=half, random_state=0)
        return getattr(model.fit(train, y_train).conformalize(held, y_held), ask)(new)

    from sklearn.model_selection import train_test_split

    return best_times(own, peer, repeats=20)


def run():
    from mapie.classification import SplitConformalClassifier
    from mapie.regression import SplitConformalRegressor, TimeSeriesRegressor
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    warnings.simplefilter("ignore")
    (X, y, labels), (new, later, _), (old, y_old, labels_old) = (
        sample(0),
        sample(1),
        sample(2, 2000),
    )
    line, logit = LinearRegression().fit(old, y_old), LogisticRegression().fit(old, labels_old)
    regression = dc.Conformal, SplitConformalRegressor
    classes = dc.ConformalClasses, SplitConformalClassifier
    size = "10⁵ rows and 10⁵ new rows"
    for prefit in (False, True):
        name = "prefitted" if prefit else "same estimator"
        times = pair(*regression, line, X, y, new, "predict_interval", prefit, method="split")
        yield Row(f"Split, {name}, {size}", "MAPIE", *times)
        for score in ("lac", "aps", "randomized_aps"):
            theirs = {"conformity_score": score.removeprefix("randomized_")}
            times = pair(
                *classes,
                logit,
                X,
                labels,
                new,
                "predict_set",
                prefit,
                theirs,
                score=score,
                by_class=False,
            )
            yield Row(f"Class sets, {score}, {name}, {size}", "MAPIE", *times)

    frame, new_frame = (
        pd.DataFrame(rows).add_prefix("x").assign(town=np.array(list("abcde"))[labels])
        for rows in (X, new)
    )
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    steps = make_pipeline(encoder, LinearRegression())
    raw = {"method": "split", "encode": False}
    times = pair(*regression, steps, frame, y, new_frame, "predict_interval", False, **raw)
    yield Row(f"Split, a pipeline on text, {size}", "MAPIE", *times)

    res = dc.Conformal(y_old, old, estimator=line, method="split", prefit=True).fit(rng=0)
    adaptive = TimeSeriesRegressor(line, method="aci", cv="prefit").fit(old, y_old)

    def adapt():
        adaptive.adapt_conformal_inference(new[:STREAM], later[:STREAM], 0.02, confidence_level=0.9)

    ours, theirs = best_times(lambda: res.track((later, new)).frame, adapt, repeats=3)
    peer = f"MAPIE's ACI, scaled up from {STREAM} rows"
    yield Row("Tracking a stream of 10⁵ rows", peer, ours, theirs * N / STREAM)
    peak = peak_megabytes("import bench_prediction_large as b; b.everything()")
    yield Row(f"Peak memory of shift, classes and tracking, {size}", "", peak, None, "MB")


def everything():
    (X, y, labels), (new, later, _) = sample(0), sample(1)
    res = dc.Conformal(y, X, method="split", likelihood_ratio=lambda rows: np.exp(rows.x1)).fit(
        rng=0
    )
    res.predict_interval(new)
    res.track((later, new))
    dc.ConformalClasses(labels, X, score="aps", by_class=True).fit().contours(new)


if __name__ == "__main__":
    show(run())
