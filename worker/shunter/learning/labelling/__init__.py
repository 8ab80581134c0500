"""Labelling requests one at a time, by several people at once: the logic behind the review page."""
