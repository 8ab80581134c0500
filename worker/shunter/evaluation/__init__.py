"""Scoring against labelled rows, calibration runs and the report."""
