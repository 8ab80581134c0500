"""What a worker runs: the batch loop, the supervisor, metrics and health."""
