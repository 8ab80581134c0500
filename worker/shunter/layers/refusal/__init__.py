"""The layer that keeps a refused action, as in "do not cancel my order", from the agent that performs it."""
