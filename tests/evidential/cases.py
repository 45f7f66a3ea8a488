import dfconf as dc

CASES = {
    "ennreg": (dc.ennreg, "y ~ x", {"prototypes": 2, "xi": 0.1, "rho": 0.1}),
}
OFFERS = dict.fromkeys(CASES, "predict predict_interval")
