"""Linear dynamical systems: FIR, ARX and Box–Jenkins models."""
