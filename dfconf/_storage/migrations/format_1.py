"""From format 1 to format 2, for every family."""

from dfconf._typing import State

_KERNEL_MODELS = {
    "ridge": "KernelRidge",
    "lasso": "KernelLasso",
    "svr": "SVR",
    "custom": "PerturbedGradient",
}
_SKEW = {
    "check": "skew",
    "cause": "the residuals are clearly skewed",
    "evidence": "as found at the fit",
    "remedy": "Transform the response.",
    "left": "With many rows the intervals are still about as good as HC3's.",
}


def from_format_1(kind: str, old: State) -> State:
    """Format 2 names the model, has its design and options at the top, and records the doubts."""
    # None asks for the checks to be made at load.
    new = {**old, "doubts": None, "probes": None}
    match kind:
        case "linear/sps":
            added: State = {"intervals": "halves", "loss": None, "unit": None}
            added["absorbed"] = {"terms": (), "singletons": 0}
            new |= {"model": "SPS", "options": old["options"] | added}
            # A Dask fit kept no rows, only whether they were skewed.
            skewed = (old["fit"]["classical"] or {}).get("skew") and not len(old["design"]["endog"])
            if skewed and old["options"]["noise"] == "symmetric":
                new["doubts"] = [_SKEW]
        case "kernel/regression":
            new["model"] = _KERNEL_MODELS[old["objective"]["key"]]
            key, settings, code = (old["objective"][part] for part in ("key", "settings", "code"))
            objective = {"key": key, "intercept": False, "statistic": "dual", **settings}
            objective |= {role: {"code": name} for role, name in code.items()}
            new["options"] = {
                "objective": objective,
                "kernel": old["kernel"],
                "noise": old["noise"],
            }
            new["estimate"], new["intercept"] = old["estimate"]
        case "kernel/ls_svc":
            new |= {"model": "LSSVC", "options": old["lam"]}
        case "classification/binary":
            options = old["options"]
            family = options["family"] if options["start"] is None else {"code": options["family"]}
            statistic = (
                {"code": options["statistic"]} if options["own_statistic"] else options["statistic"]
            )
            new |= {
                "model": "Classification",
                "options": options
                | {"family": family, "statistic": statistic, "standardize": False},
            }
        case "conformal/prediction":
            held = old["held_out"] and old["held_out"] | {"ratios": None}
            added = {"encode": True, "categories": {}, "likelihood_ratio": None}
            new |= {"model": "Conformal", "held": held, "options": old["options"] | added}
        case "evidential/ennreg":
            trained = old["trained"]
            options = {"prototypes": trained["record"]["prototypes"], **trained["given"]}
            new |= {"model": "ENNreg", "options": options}
        case "timeseries/system" | "timeseries/fir":
            system = old["system"]
            system["structure"]["free_start"] = False
            system["instruments"] = system["series"]["sampling"] = None
            new["model"] = "ARX" if system["structure"]["conditional"] else "BoxJenkins"
            new |= {"design": system["series"]["design"], "options": system}
        case "timeseries/garch":
            old["series"]["sampling"] = None
            old["model"] |= {"robust": False, "unit_variance": False}
            options = {"series": old["series"], "volatility": old["model"]}
            new |= {"model": "GARCH", "design": old["series"]["design"], "options": options}
    return new
