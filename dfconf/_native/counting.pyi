from dfconf._typing import ByteArray, FloatArray, IntArray

def extended(
    keys: IntArray, counts: FloatArray, step: int, low: int, high: int
) -> tuple[IntArray, FloatArray]: ...
def joined(
    left_keys: IntArray,
    left_counts: FloatArray,
    right_keys: IntArray,
    right_counts: FloatArray,
    low: int,
    size: int,
) -> FloatArray: ...
def labels_with_totals(
    log_odds: FloatArray, sizes: IntArray, totals: IntArray, uniforms: FloatArray
) -> ByteArray: ...
