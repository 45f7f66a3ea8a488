import numpy as np
from sklearn.linear_model import Ridge

import dfconf as dc

GRID = np.linspace(-2, 2, 50)
RATIO = dc.estimate_likelihood_ratio("~ x", {"x": GRID}, {"x": GRID + 0.2})

CASES = {
    "conformal": (dc.conformal, "y ~ x + g", {}),
    "conformal-cv": (dc.conformal, "y ~ x", {"method": "cv+", "score": "normalized"}),
    "conformal-split": (dc.conformal, "y ~ x", {"method": "split"}),
    "conformal-raw": (
        dc.conformal,
        "y ~ x + z",
        {"method": "split", "encode": False, "estimator": Ridge()},
    ),
    "conformal-shift": (dc.conformal, "y ~ x", {"method": "split", "likelihood_ratio": RATIO}),
    "conformal-classes": (dc.conformal_classes, "unit ~ x + z", {}),
    "conformal-by-class": (
        dc.conformal_classes,
        "treated ~ x + g",
        {"by_class": True, "score": "aps"},
    ),
}
OFFERS = dict.fromkeys(CASES, "predict predict_interval")
OFFERS |= {"conformal-classes": "predict", "conformal-by-class": "predict"}
