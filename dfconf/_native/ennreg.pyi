from dfconf._typing import FloatArray

class Loss:
    def __init__(
        self, x: FloatArray, y: FloatArray, prototypes: int, epsilon: float, lam: float, nu: float
    ) -> None: ...
    def __call__(self, theta: FloatArray) -> tuple[float, FloatArray]: ...
