"""Shunter routes natural-language requests to the queues of AI agents."""
