from dfconf._typing import ByteArray, FloatArray, IntArray, WordArray

LANE_COUNT: int

def filter_rows(top: FloatArray, bottom: FloatArray, x: FloatArray) -> FloatArray: ...
def system_ranks(
    errors: FloatArray,
    signals: FloatArray,
    tops: FloatArray,
    bottoms: FloatArray,
    lengths: IntArray,
    sources: IntArray,
    lags: IntArray,
    words: WordArray,
    earlier: ByteArray,
    floor: float,
) -> IntArray: ...
def garch_ranks(
    thetas: FloatArray,
    p: int,
    initial: FloatArray,
    squares: FloatArray,
    orders: IntArray,
    earlier: ByteArray,
) -> IntArray: ...
