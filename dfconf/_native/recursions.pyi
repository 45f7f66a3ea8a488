from dfconf._typing import ByteArray, FloatArray, IntArray, WordArray

LANE_COUNT: int

def filter_rows(top: FloatArray, bottom: FloatArray, x: FloatArray) -> FloatArray: ...

class Trajectories:
    def __init__(
        self,
        errors: FloatArray,
        signals: FloatArray,
        tops: FloatArray,
        bottoms: FloatArray,
        lengths: IntArray,
        sources: IntArray,
        lags: IntArray,
        words: WordArray,
        floor: float,
    ) -> None: ...
    def ranks(self, earlier: ByteArray) -> IntArray: ...
    def scores(self) -> FloatArray: ...
    def above(
        self, earlier: ByteArray, orders: IntArray, counts: IntArray, enough: int, patience: int
    ) -> IntArray: ...

def garch_ranks(
    thetas: FloatArray,
    p: int,
    initial: FloatArray,
    squares: FloatArray,
    targets: FloatArray,
    orders: IntArray,
    earlier: ByteArray,
) -> IntArray: ...
