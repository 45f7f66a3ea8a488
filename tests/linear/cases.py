import dfconf as dc

CASES = {
    "anova": (dc.anova, "y ~ g * treated + x", {}),
    "anova-groups": (dc.anova, "y ~ x + g", {"groups": "unit"}),
    "ols": (dc.ols, "y ~ x + g", {}),
    "ols-effects": (dc.ols, "y ~ x + z | unit + g", {}),
    "rlm": (dc.rlm, "y ~ x", {"groups": "unit"}),
    "rlm-median": (dc.rlm, "y ~ x | g", {"loss": "lad"}),
    "sps": (dc.sps, "y ~ x + g", {}),
    "sps-clusters": (dc.sps, "y ~ x", {"groups": "unit"}),
    "sps-permuted": (dc.sps, "y ~ x", {"noise": "exchangeable", "ridge": 1.0}),
}
OFFERS = dict.fromkeys(CASES, "predict rank params conf_int")
OFFERS |= {"rlm": "predict params conf_int", "rlm-median": "predict params conf_int"}
