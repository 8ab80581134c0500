"""The LLM layer, and the client of an OpenAI-compatible server."""
