"""Labelling in spreadsheets: writing the sheets, and reading labels from them and from other files."""
