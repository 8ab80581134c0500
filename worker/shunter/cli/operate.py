"""`shunter status` and `dead`."""

import typer

commands = typer.Typer()
