"""The layer that splits a message with several requests into steps."""
