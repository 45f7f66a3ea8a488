import dfconf as dc

CASES = {
    "classification": (dc.classification, "label ~ x", {}),
    "ls_svc": (dc.ls_svc, "label ~ x + z", {}),
}
