from dfconf._typing import ByteArray, FloatArray, IntArray

def quadratic_ranks(
    products: FloatArray, points: FloatArray, earlier: ByteArray, absolute: float, relative: float
) -> IntArray: ...
def squared_radii(
    curvature: FloatArray, linear: FloatArray, constant: FloatArray
) -> FloatArray: ...
