from dfconf._typing import FloatArray, IntArray

def full_reach(
    resid: FloatArray,
    weights: FloatArray,
    stretch: FloatArray,
    slack: FloatArray,
    slope: float,
    k: int,
) -> FloatArray: ...
def full_crossings(
    resid: FloatArray, weights: FloatArray, stretch: float, slack: float, slope: float
) -> FloatArray: ...
def jackknife_reach(
    left_out: FloatArray, scores: FloatArray, weights: FloatArray, k: int
) -> FloatArray: ...
def fold_bound(
    edge: FloatArray, scale: FloatArray, folds: IntArray, scores: FloatArray, k: int
) -> FloatArray: ...
def track(
    band: FloatArray,
    endog: FloatArray,
    scores: FloatArray,
    known: int,
    window: int,
    adaptive: bool,
    alpha: float,
    step: float,
    start: float,
    seen: int,
    missed: int,
    rounding: float,
) -> FloatArray: ...
