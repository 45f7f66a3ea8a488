"""The distribution of one sufficient statistic given the others, and its exact tests."""
