"""Random fuzzy sets, and regression with them (Denœux, 2022, 2023)."""
