import dfconf as dc

CASES = {
    "fir": (dc.arx, "y ~ x", {"na": 0, "nb": 2, "nk": 0}),
    "arx": (dc.arx, "y ~ x", {"nk": 0, "instruments": None}),
    "arx_default": (dc.arx, "y ~ x", {"nk": 0}),
    "arx_instruments": (dc.arx, "y ~ x", {"nk": 0, "instruments": "auto"}),
    "box_jenkins": (dc.box_jenkins, "y ~ x", {"nk": 0, "nf": 1}),
    "garch": (dc.garch, "noise", {"initial": 1.0, "order": (1, 0)}),
}
OFFERS = dict.fromkeys(CASES, "predict rank params conf_int")
