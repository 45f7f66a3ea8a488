import dfconf as dc

CASES = {
    "conformal": (dc.conformal, "y ~ x + g", {}),
    "conformal-cv": (dc.conformal, "y ~ x", {"method": "cv+", "score": "normalized"}),
    "conformal-split": (dc.conformal, "y ~ x", {"method": "split"}),
}
