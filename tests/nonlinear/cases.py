import dfconf as dc

CASES = {
    "quantreg": (dc.quantreg, "y ~ x", {"quantile": 0.7}),
    "quantreg with groups": (dc.quantreg, "y ~ g", {}),
    "nls": (dc.nls, "y ~ a + b * x * exp(c * z)", {"start": {"a": 0, "b": 1, "c": 0}}),
}
OFFERS = dict.fromkeys(CASES, "predict rank params conf_int")
