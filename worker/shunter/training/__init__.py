"""Fitting the fuzzy layer to a catalogue, and fine-tuning its encoder."""
