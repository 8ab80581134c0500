"""From a catalogue to a bundle."""
