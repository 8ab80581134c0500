"""The compiled form of a catalogue, and its encoder."""
