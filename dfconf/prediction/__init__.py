"""Conformal prediction (Vovk, Gammerman and Shafer, 2005), with possibility contours."""
