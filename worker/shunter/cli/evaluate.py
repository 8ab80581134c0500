"""`shunter eval` and `calibrate`."""

import typer

commands = typer.Typer()
