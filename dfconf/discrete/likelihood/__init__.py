"""Maximum likelihood for discrete outcomes: estimates, separation and profile intervals."""
