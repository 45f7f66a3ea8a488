"""Files that earlier releases wrote must give the answers that they gave then.

To add files for a new format, run this module as a script. Never rewrite the old ones.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

FOLDER = Path(__file__).parents[1] / "data"
TIMES = np.arange(40.0)
DATA = pd.DataFrame({"x": np.sin(TIMES**2), "y": np.sin(TIMES**2) + np.sin(TIMES**3)})
DATA = DATA.assign(label=DATA.y > 0, r=DATA.x + 0.5 * DATA.y)
MODELS = {
    "kernel-ridge": lambda: dc.kernel_ridge("y ~ x", DATA, noise="exchangeable"),
    "svr": lambda: dc.svr("y ~ x", DATA),
    "ls-svc": lambda: dc.ls_svc("label ~ kernel_basis(x, centers=2)", DATA),
    "classification": lambda: dc.classification("label ~ x", DATA, statistic="neighbors"),
    "fir": lambda: dc.arx("y ~ x", DATA, na=0, nb=2),
    "closed-loop": lambda: dc.box_jenkins("y ~ x", DATA, nc=1, controller=0.5, reference="r"),
    "garch": lambda: dc.garch("y", DATA, initial=1.0),
    "conformal": lambda: dc.conformal("y ~ x", DATA, method="cv+", score="normalized"),
}


def answers(res):
    found = [res.predict(DATA).iloc[-5:]]
    if isinstance(res, dc.ConformalResults):
        found.append(res.predict_interval(DATA[:5]))
    else:
        found.append(res.rank(np.outer([0.6, 0.8, 1.05], res.params) + 0.01))
    return np.concatenate([np.ravel(part) for part in found]).tolist()


@pytest.mark.parametrize("name", MODELS)
def test_format_1_opens_whole(name):
    expected = json.loads((FOLDER / "answers-format-1.json").read_text(encoding="utf-8"))
    res = dc.load(FOLDER / f"{name}-format-1.dfconf")
    assert answers(res) == pytest.approx(expected[name], rel=1e-7)
    assert "Seed" in str(res.summary())


if __name__ == "__main__":
    from dfconf._storage.archive import FORMAT

    recorded = {}
    for name, model in MODELS.items():
        res = model().fit(rng=1, **({} if name == "conformal" else {"m": 40}))
        res.save(FOLDER / f"{name}-format-{FORMAT}.dfconf")
        recorded[name] = answers(res)
    (FOLDER / f"answers-format-{FORMAT}.json").write_text(json.dumps(recorded), encoding="utf-8")
