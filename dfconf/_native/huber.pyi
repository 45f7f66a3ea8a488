from dfconf._typing import BoolArray, FloatArray, IntArray

def huber_fits(
    columns: FloatArray, roots: FloatArray, levels: IntArray, members: BoolArray, median: bool
) -> FloatArray: ...
