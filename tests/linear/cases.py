import dfconf as dc

CASES = {
    "sps": (dc.sps, "y ~ x + g", {}),
    "sps-clusters": (dc.sps, "y ~ x", {"groups": "unit"}),
    "sps-permuted": (dc.sps, "y ~ x", {"noise": "exchangeable", "ridge": 1.0}),
}
