"""`shunter init`, `import` and `check`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from shunter.catalog.holdout import HOLDOUT
from shunter.catalog.importer import import_rows, read_files
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.catalog.samples import create_catalog
from shunter.cli.console import note, out
from shunter.cli.options import CatalogFolder, SceneColumn, TextColumn
from shunter.settings import Settings, load_settings
from shunter.text import counted, printable

commands = typer.Typer()

_CASES_SHOWN, _SCENES_SHOWN = 5, 20


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the catalogue.")],
    sample: Annotated[str | None, typer.Option(help="Start from a sample instead: logistics or software.")] = None,
) -> None:
    """Write a small catalogue to start from."""
    for path in create_catalog(folder, sample):
        _print(f"wrote {path}")
    note(f"Edit the scenes, then try: shunter route 'a request' --catalog {shlex.quote(str(folder))}")


@commands.command("import")
def import_(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="CSV, TSV, XLSX or JSON Lines; a Rasa project; semantic-router or RedisVL files."
        ),
    ],
    into: Annotated[Path, typer.Option(metavar="DIR", help="The catalogue to make or add to.")],
    encoder: Annotated[str | None, typer.Option(help="A sentence-transformers model's name or folder.")] = None,
    holdout: Annotated[
        float, typer.Option(metavar="FRACTION", help=f"Set this share of each scene aside in DIR/{HOLDOUT}.")
    ] = 0,
    text_column: TextColumn = "text",
    scene_column: SceneColumn = "scene",
) -> None:
    """Make a catalogue from labelled rows or another router's routes, or add them to one."""
    from shunter.encoders.prepare import prepare_encoder

    settings = load_settings()
    imported = read_files(files, text_column, scene_column)
    result = import_rows(imported, into, encoder, holdout, check=lambda catalog: prepare_encoder(catalog, settings))
    repeats = f", and skipped {counted(result.repeated, 'repeat')}" if result.repeated else ""
    _print(f"Imported {counted(result.added, 'new example')}{repeats}")
    if new := result.new_scenes:
        more = f" and {len(new) - _SCENES_SHOWN:,} more" if len(new) > _SCENES_SHOWN else ""
        queues = ", ".join(repr(f"agents.{name}") for name in new[:_SCENES_SHOWN])
        _print(f"Made {counted(len(new), 'scene')}, delivering to {queues}{more}")
    if holdout:
        _print(f"Held out {counted(result.held, 'row')} in {into / HOLDOUT}, for 'shunter eval' or 'shunter calibrate'")
    for line in result.notes:
        _print(f"note: {line}")
    _print_findings(load_catalog(into), settings, _CASES_SHOWN)


@commands.command()
def check(
    catalog: CatalogFolder,
    show_all: Annotated[bool, typer.Option("--all", help=f"List every case, not the worst {_CASES_SHOWN}.")] = False,
) -> None:
    """Check a catalogue for errors, and warn of what will route badly."""
    _print_findings(load_catalog(catalog), load_settings(), None if show_all else _CASES_SHOWN)


def _print_findings(catalog: Catalog, settings: Settings, limit: int | None) -> None:
    from shunter.checks.inspection import inspect_catalog

    examples = counted(sum(len(scene.examples) for scene in catalog.scenes), "example")
    sizes = f"{counted(len(catalog.scenes), 'scene')}, {examples}, {counted(len(catalog.rejects), 'reject')}"
    _print(f"{catalog.folder} is valid: {sizes}")
    findings = inspect_catalog(catalog, settings)
    for finding in findings:
        out.print(f"\nwarning: {finding.problem} ({len(finding.cases):,})", style="yellow", soft_wrap=True)
        for first, *details in map(str.splitlines, finding.cases[:limit]):
            _print(first, indent=2)
            for detail in details:
                _print(detail, indent=4)
        if hidden := len(finding.cases) - len(finding.cases[:limit]):
            _print(f"and {hidden:,} more, which 'shunter check --all' lists", indent=2)
        if finding.advice:
            _print(finding.advice, indent=2)
    if not findings:
        _print("No warnings.")


def _print(line: str, indent: int = 0) -> None:
    out.print(" " * indent + printable(line), soft_wrap=True)
