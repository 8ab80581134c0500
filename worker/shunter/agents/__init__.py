"""The agent kit: what a Python program needs to take decisions from a queue and report results."""
