import dfconf as dc

CASES = {
    "experiment": (dc.experiment, "y ~ treated + x | g", {"treatment": "treated", "strata": "g"}),
}
