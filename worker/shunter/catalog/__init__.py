"""The catalogue: its model, and the code that loads, validates, imports and edits its files."""
