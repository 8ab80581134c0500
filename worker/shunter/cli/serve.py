"""`shunter worker`, `publish` and `rollback`."""

import typer

commands = typer.Typer()
