# Sample data: the examples are model-written and model-labelled.
# The inbox of a freight forwarder.
format: 1
max_error: 0.03
fallback: {queue: agents.general}
