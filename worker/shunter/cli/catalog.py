"""`shunter init`, `import` and `check`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shunter.catalog.holdout import HOLDOUT
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.catalog.samples import create_catalog
from shunter.cli.console import note, out
from shunter.cli.options import CatalogFolder, SceneColumn, TextColumn
from shunter.errors import CatalogError, ShunterError
from shunter.settings import Settings, load_settings
from shunter.text import counted, printable

if TYPE_CHECKING:
    from shunter.catalog.importer import ImportResult

commands = typer.Typer()

_CASES_SHOWN, _SCENES_SHOWN = 5, 20


Languages = Annotated[
    list[str] | None,
    typer.Option(metavar="en,pt", help="The users' languages. Any but English sets a multilingual encoder."),
]


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the catalogue.")],
    sample: Annotated[str | None, typer.Option(help="Start from a sample instead: logistics or software.")] = None,
    languages: Languages = None,
) -> None:
    """Write a small catalogue to start from."""
    from shunter.onboarding.encoder_choice import parse_languages, set_languages

    spoken = parse_languages(languages or ())
    for path in create_catalog(folder, sample):
        _print(f"wrote {path}")
    if spoken:
        set_languages(folder, spoken)
    note(f"Edit the scenes, then try: shunter route 'a request' --catalog {shlex.quote(str(folder))}")


@commands.command("import")
def import_(
    into: Annotated[Path, typer.Option("--into", "--catalog", metavar="DIR", help="The catalogue to make or add to.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...",
            help="A2A agent cards, as files or URLs; lists of MCP or OpenAI tools; tables of examples or descriptions "
            "in CSV, TSV, XLSX or JSON Lines; Rasa, LUIS, semantic-router or RedisVL files.",
        ),
    ] = None,
    generate: Annotated[
        bool, typer.Option("--generate", help="Have the LLM write examples for scenes that have fewer than ten.")
    ] = False,
    languages: Languages = None,
    encoder: Annotated[str | None, typer.Option(help="A sentence-transformers model's name or folder.")] = None,
    holdout: Annotated[
        float, typer.Option(metavar="FRACTION", help=f"Set this share of each scene aside in DIR/{HOLDOUT}.")
    ] = 0,
    text_column: TextColumn = "text",
    scene_column: SceneColumn = "scene",
) -> None:
    """Make a catalogue from agents' descriptions, labelled rows or another router's routes, or add them to one.

    Nothing is written until every file is read and the result is valid. A row with a blank text or label is skipped,
    and a text with two labels is kept under both, with a warning. Only `none` means out of scope: `other` becomes a
    scene. From a workbook, every visible sheet with the columns is read, up to 512 MB unpacked. Other routers' encoders
    and thresholds are not carried over.

    The draw of --holdout is repeatable, and leaves each scene an example. A later import without it takes every row.
    """
    from shunter.catalog.import_sources import Imported, read_imports
    from shunter.catalog.importer import import_into
    from shunter.onboarding.encoder_choice import added_languages, choose_encoder, parse_languages
    from shunter.onboarding.generate import generate_examples, open_writing_chat

    settings = load_settings()
    spoken = parse_languages(languages or ())
    chat = open_writing_chat(settings) if generate else None
    if sources:
        imported = read_imports(sources, text_column, scene_column)
    elif generate or spoken:
        load_catalog(into)
        imported = Imported()
    else:
        raise CatalogError("name the files to import, or add --generate to write examples for the catalogue as it is")
    new_languages = added_languages(into, spoken) if generate and into.is_dir() else []
    result = import_into(imported, into, encoder, holdout, spoken, lambda draft: choose_encoder(draft, settings))
    catalog = load_catalog(into)
    if sources:
        _print_import(result, catalog, holdout)
    generated = generate_examples(into, chat, settings, new_languages) if chat else None
    if generated and not (generated.scenes or generated.failures):
        _print("Nothing to generate: every scene has enough examples, or `generated:` ones, which you may delete.")
    elif generated and generated.scenes:
        counts = f"{counted(generated.examples, 'example')} for {counted(generated.scenes, 'scene')}"
        _print(f"Generated {counts}, and {counted(generated.rejects, 'reject')}. Read them under `generated:`")
        catalog = load_catalog(into)
    _print_findings(catalog, settings, _CASES_SHOWN)
    if generated and generated.failures:
        name, cause = min(generated.failures.items())
        raise ShunterError(
            f"{counted(len(generated.failures), 'scene')} got no examples, such as {name!r}: {cause}. "
            "The rest is saved, and --generate asks only for what is missing"
        )


@commands.command()
def check(
    catalog: CatalogFolder,
    show_all: Annotated[bool, typer.Option("--all", help=f"List every case, not the worst {_CASES_SHOWN}.")] = False,
) -> None:
    """Check a catalogue for errors, and warn of what will route badly."""
    _print_findings(load_catalog(catalog), load_settings(), None if show_all else _CASES_SHOWN)


def _print_import(result: "ImportResult", catalog: Catalog, holdout: float) -> None:
    repeats = f", and skipped {counted(result.repeated, 'repeat')}" if result.repeated else ""
    if result.added or result.repeated:
        _print(f"Imported {counted(result.added, 'new example')}{repeats}")
    elif not (result.new_scenes or result.updated_scenes):
        _print("Nothing new to import")
    if result.new_scenes:
        scenes = [catalog.by_name[name] for name in result.new_scenes]
        destinations = list(dict.fromkeys(scene.url or scene.queue for scene in scenes))
        _print(f"Made {counted(len(scenes), 'scene')}, delivering to {_listed(destinations)}")
    if result.updated_scenes:
        _print(f"Updated {counted(len(result.updated_scenes), 'scene')}: {_listed(result.updated_scenes)}")
    if holdout:
        held = f"{counted(result.held, 'row')} in {catalog.folder / HOLDOUT}"
        _print(f"Held out {held}, for 'shunter eval' or 'shunter calibrate'")
    for line in result.notes:
        _print(f"note: {line}")


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(repr, names[:_SCENES_SHOWN]))
    if len(names) > _SCENES_SHOWN:
        return f"{shown} and {len(names) - _SCENES_SHOWN:,} more"
    return shown


def _print_findings(catalog: Catalog, settings: Settings, limit: int | None) -> None:
    from shunter.checks.inspection import inspect_catalog

    examples = counted(sum(len(scene.examples) for scene in catalog.scenes), "example")
    sizes = f"{counted(len(catalog.scenes), 'scene')}, {examples}, {counted(len(catalog.rejects), 'reject')}"
    if generated := len(catalog.generated_rejects) + sum(len(scene.generated) for scene in catalog.scenes):
        sizes += f", and {generated:,} generated"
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
