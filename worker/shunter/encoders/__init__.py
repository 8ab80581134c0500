"""Encoders: exporting a model, serving it, and storing its vectors."""
