"""Keyword and LLM analysis of a request."""
