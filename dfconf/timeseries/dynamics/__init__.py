"""A linear system with its record: polynomials, prediction errors, feedback and instruments."""
