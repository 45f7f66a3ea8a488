from dfconf._typing import FloatArray, IntArray

def projected_forms(
    sums: FloatArray,
    slots: IntArray,
    left: FloatArray,
    right: FloatArray,
    observed: FloatArray,
    eliminated: int,
) -> FloatArray: ...
def half_solutions(
    sums: FloatArray, total: FloatArray, slots: IntArray, extra: FloatArray, probe: FloatArray
) -> FloatArray: ...
