format: 1
max_error: 0.05
