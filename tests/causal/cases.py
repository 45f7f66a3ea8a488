import dfconf as dc

CASES = {
    "iv": (dc.iv, "y ~ z + [x ~ instrument]", {}),
    "iv with effects": (dc.iv, "y ~ [x ~ instrument + z] | unit", {}),
    "experiment": (dc.experiment, "y ~ treated + x | g", {"treatment": "treated", "strata": "g"}),
    "experiment with arms": (dc.experiment, "y ~ g + x", {"treatment": "g"}),
}
OFFERS = dict.fromkeys(CASES, "predict params conf_int")
OFFERS |= dict.fromkeys(["experiment", "experiment with arms"], "params conf_int")
