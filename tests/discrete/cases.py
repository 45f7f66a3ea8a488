import dfconf as dc

CASES = {
    "classification": (dc.classification, "label ~ x", {}),
    "logit": (dc.logit, "label ~ treated + g", {}),
    "logit by saddlepoint": (dc.logit, "label ~ x + z", {}),
    "ls_svc": (dc.ls_svc, "label ~ x + z", {}),
}
OFFERS = dict.fromkeys(CASES, "predict rank params conf_int")
COUNTS = {
    "logit with groups": (dc.logit, "label ~ treated", {"groups": "unit"}),
    "poisson": (dc.poisson, "treated ~ g", {}),
    "risks": (dc.risks, "label ~ 1", {}),
}
CASES |= COUNTS
OFFERS |= dict.fromkeys(COUNTS, "predict params conf_int") | {"risks": "params conf_int"}
