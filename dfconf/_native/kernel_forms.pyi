from dfconf._typing import ByteArray, FloatArray, IntArray

def form_ranks(
    sums: FloatArray, shifts: FloatArray, curvature: float, rounding: FloatArray, earlier: ByteArray
) -> IntArray: ...
def lens_ranges(
    a: FloatArray,
    b: FloatArray,
    c: float,
    center: FloatArray,
    bound: float,
    features: FloatArray,
    outside: FloatArray,
    free: float,
) -> FloatArray: ...
