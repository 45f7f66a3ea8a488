"""Linear regression by Sign-Perturbed Sums (Csáji, Campi and Weyer, 2015) and by blocks."""
