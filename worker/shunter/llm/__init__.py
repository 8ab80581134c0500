"""The client of an LLM: its calls, their retries, and reading its replies."""
