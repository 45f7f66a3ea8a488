from dfconf._typing import FloatArray, IntArray, WordArray

def subset_sums(
    rows: FloatArray, left: IntArray, right: IntArray, starts: IntArray, words: WordArray
) -> FloatArray: ...
