"""`shunter init`, `import` and `check`."""

import typer

commands = typer.Typer()
