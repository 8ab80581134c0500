"""Bundles, the compiled form of a catalogue, and their cache on disk."""
