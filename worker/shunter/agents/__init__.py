"""The kit for writing agents."""
