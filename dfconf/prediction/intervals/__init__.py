"""The conformal methods for a numeric response, which `regression` and `online` present."""
