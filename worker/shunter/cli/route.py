"""`shunter route`."""

import typer

commands = typer.Typer()
