"""The LLM layer, and the question that it asks."""
