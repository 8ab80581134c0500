"""`shunter index`."""

import typer

commands = typer.Typer()
