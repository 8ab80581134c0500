"""What is valid in a catalogue but will route badly: the warnings of `shunter check`."""
