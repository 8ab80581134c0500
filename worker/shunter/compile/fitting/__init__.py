"""The steps of fitting the fuzzy layer: gather a sample, fit heads, try them on held-out rows, set the gates."""
