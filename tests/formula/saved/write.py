"""Writes the files here. Run it with release 67d5476, and never with a later one."""

import json
from pathlib import Path

import pandas as pd

import dfconf as dc

HERE = Path(__file__).parent
FORMULAS = {
    "scale": "y ~ scale(x) + I(scale(z, center=FALSE)^2) + poly(scale(k, ddof=1), 2) + round(x, 1)",
    "ranges": "y ~ I((z > 0) * k %in% -2:2 + x) + ns(z, knots=-1:1) + I(cbind(x, gap)[:, 1:2])",
    "levels": "y ~ C(k, Treatment(-1)) + as.character(b) + cut(x, 3, ordered_result=TRUE)",
    "cells": "y ~ interaction(factor(g, c('c', 'a', 'b')), b) + I(gap %in% 0.08) + I(log(z) > -1)",
    "surplus": "y ~ center(pnorm(z, x + 0)) + exp(z, k + 0.5) + np.log(x, 2) + I(single > 0.2)",
    "knots": "y ~ bs(pmax(x, 5.5), 5) + bs(z, df=4)",
}

if __name__ == "__main__":
    data = pd.read_csv(HERE.parent / "r" / "data.csv")
    data["single"] = (data.k / 10).astype("float32")
    answers = {}
    for name, formula in FORMULAS.items():
        results = dc.sps(formula, data[:40], ridge=0.1).fit(m=20, rng=0)
        results.save(HERE / f"{name}.dfconf")
        answers[name] = results.predict(data[36:]).tolist()
    (HERE / "answers.json").write_text(json.dumps(answers) + "\n")
