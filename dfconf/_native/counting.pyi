import numpy as np

from dfconf._typing import ByteArray, FloatArray, IntArray

def multiplied(
    polynomial: np.ndarray, weights: FloatArray, turns: np.ndarray, first: int, size: int
) -> np.ndarray: ...
def along_edges(
    values: np.ndarray,
    factors: np.ndarray,
    sources: IntArray,
    targets: IntArray,
    choices: IntArray,
    nodes: int,
) -> np.ndarray: ...
def labels_with_totals(
    log_odds: FloatArray, sizes: IntArray, totals: IntArray, uniforms: FloatArray
) -> ByteArray: ...
