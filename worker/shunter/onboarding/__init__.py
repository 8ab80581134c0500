"""Starting a catalogue from little: choosing its encoder, and having an LLM write its first examples."""
