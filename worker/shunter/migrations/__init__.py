"""Readers of what earlier releases stored, one module for each format.

A migration takes the stored data (bytes, JSON values or rows) and returns the same kind of data in today's format.
The code that owns the format calls it and validates the result, so a migration imports none of today's models.
"""
