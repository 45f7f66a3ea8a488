"""What the checks of the data add to the time from formula to summary."""

import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from timing import Row, best_times, show

import dfconf as dc
from dfconf._results import Results


def run():
    warnings.simplefilter("ignore", dc.DoubtWarning)
    rng = np.random.default_rng(0)
    for model, n, noise in [
        *((dc.sps, n, "sound") for n in (30, 2000, 10**5)),
        *((dc.sps, n, "skewed") for n in (100, 2000)),
        *((dc.conformal, n, "sound") for n in (100, 2000)),
        (dc.kernel_ridge, 200, "sound"),
    ]:
        data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["y", "x", "z"])
        data["y"] = data.x + (np.exp(data.y) if noise == "skewed" else data.y)

        def checked(model=model, data=data):
            return str(model("y ~ x + z", data).fit(rng=0).summary())

        def unchecked(checked=checked):
            with patch.object(Results, "_doubts", ()):
                return checked()

        task = f"{model.__self__.__name__}, n={n:,}, {noise} data"
        yield Row(task, "no checks", *best_times(checked, unchecked, repeats=40))


if __name__ == "__main__":
    show(run())
