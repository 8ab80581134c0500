"""The exact and fuzzy layers, and the gate."""
