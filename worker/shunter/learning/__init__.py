"""Reviewing sampled traffic, and training the router on labelled requests."""
