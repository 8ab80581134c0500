"""Indexing a repository: its files, symbols, imports and words."""
