"""A user's estimator, and the designs that it is fitted on."""
