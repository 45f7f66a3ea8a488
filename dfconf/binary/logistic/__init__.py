"""Exact conditional inference for one logit coefficient at a time."""
