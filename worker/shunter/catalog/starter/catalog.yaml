format: 1

# The share of routed requests that may be wrong. What Shunter is less sure of goes to the fallback queue.
max_error: 0.03
fallback: {queue: agents.general}

# The default encoder reads only English. For other languages:
# encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
