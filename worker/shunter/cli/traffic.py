"""`shunter send` and `tail`."""

import typer

commands = typer.Typer()
