"""`shunter review` and `learn`."""

import typer

commands = typer.Typer()
