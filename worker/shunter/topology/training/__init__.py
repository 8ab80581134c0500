"""Fitting file ranking and the choice of topology to past changes."""
