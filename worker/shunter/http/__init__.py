"""The HTTP API that `shunter http` serves, for producers and agents that do not speak Redis."""
