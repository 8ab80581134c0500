"""Asking the user which of two close scenes they mean, and reading their answer."""
