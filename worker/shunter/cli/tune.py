"""`shunter tune`."""

import typer

commands = typer.Typer()
