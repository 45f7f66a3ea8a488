from dfconf._typing import ByteArray, FloatArray, IntArray

def projected_ranks(
    thresholds: FloatArray,
    order: IntArray,
    probabilities: FloatArray,
    passed: IntArray,
    basis: FloatArray,
    start: FloatArray,
    expected: FloatArray,
    metric: FloatArray,
    rounding: FloatArray,
    earlier: ByteArray,
) -> IntArray: ...
def neighbor_ranks(
    thresholds: FloatArray,
    order: IntArray,
    probabilities: FloatArray,
    observed: ByteArray,
    points: IntArray,
    neighbors: IntArray,
    earlier: ByteArray,
) -> IntArray: ...
