"""The warnings of `shunter check`: what is valid in a catalogue but will route badly."""
