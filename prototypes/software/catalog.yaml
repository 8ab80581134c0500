# Sample data: the examples are model-written and model-labelled.
# Work on an online shop, asked for in Portuguese and English.
format: 1
encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
max_error: 0.03
fallback: {queue: agents.general}
