"""Accuracy and speed on conversations, and the fit of the context layer's shipped weights."""
