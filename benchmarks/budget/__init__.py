"""Whether the error budget holds on default settings."""
