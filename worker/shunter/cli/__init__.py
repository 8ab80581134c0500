"""The `shunter` command: one file per command group."""
