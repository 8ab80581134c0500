"""Compiling a catalogue into a bundle."""
