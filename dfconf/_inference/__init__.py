"""From a fit to intervals, tests and regions, and the checks of their assumptions."""
