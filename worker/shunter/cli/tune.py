"""`shunter tune`."""

from pathlib import Path
from typing import Annotated

import typer
from redis import RedisError

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.rows import read_unlabelled
from shunter.cli.console import note, out
from shunter.cli.options import CatalogFolder, CatalogName, RedisUrl, TextColumn
from shunter.errors import ShunterError
from shunter.settings import Settings, load_settings
from shunter.text import printable
from shunter.transport.connection import connect

commands = typer.Typer()


@commands.command()
def tune(
    folder: CatalogFolder,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="For --student: requests, unlabelled. Default: the workers' sample."),
    ] = None,
    student: Annotated[
        bool, typer.Option("--student", help="Train a small, fast copy of the encoder, which needs no labels.")
    ] = False,
    text_column: TextColumn = "text",
    name: CatalogName = None,
    redis_url: RedisUrl = None,
) -> None:
    """Fine-tune the encoder on the examples for accuracy, or train a student for speed. Either may be rejected."""
    if files and not student:
        raise ShunterError("files are for --student; without it, tune reads the catalogue's examples")
    settings = load_settings(catalog_name=name, redis_url=redis_url)
    lines = _train_student(folder, files or [], text_column, settings) if student else _fine_tune(folder, settings)
    out.print("\n".join(map(printable, lines)), soft_wrap=True)


def _train_student(folder: Path, files: list[Path], text_column: str, settings: Settings) -> list[str]:
    from shunter.compile.saved_calibration import lapse_warning
    from shunter.encoders.student import STUDENT_FILE
    from shunter.learning.student import train_student

    catalog = load_catalog(folder)
    if files:
        requests = [row for file in files for row in read_unlabelled(file, text_column)]
        result = train_student(catalog, requests, ", ".join(file.name for file in files), settings)
    else:
        result = train_student(catalog, _sampled_requests(settings), "the workers' sample", settings)
    lines = [
        f"Of {result.held_out:,} held-out texts, {result.changed:.1%} were decided otherwise than without a student. "
        f"The student spared the encoder {result.answered:.0%} of its texts, "
        f"and is estimated to use {max(result.budget_used, 0):.0%} of the error budget."
    ]
    if not result.kept:
        return [*lines, "Not kept, so nothing was changed. A student learns better from more requests."]
    lines.append(f"Kept in {folder / STUDENT_FILE}. Run `shunter publish` to serve it, or delete that file to undo it.")
    return [*lines, *filter(None, [lapse_warning(catalog, settings)])]


def _sampled_requests(settings: Settings) -> list[Row]:
    from shunter.transport.audit_sample import AuditSample

    try:
        return [sampled.row() for sampled in AuditSample(connect(settings), settings).read()]
    except RedisError:
        note("Redis cannot be reached for the workers' sample, so the student learns from the examples alone.")
        return []


def _fine_tune(folder: Path, settings: Settings) -> list[str]:
    from shunter.compile.saved_calibration import CALIBRATION_FILE
    from shunter.encoders.tuned import FOLDER
    from shunter.training import tuning

    outcome = tuning.tune(load_catalog(folder), settings)
    before, after = outcome.before, outcome.after
    lines = [
        f"On {outcome.held_out:,} held-out examples, top-1 went from {before.top1:.1%} to {after.top1:.1%}, "
        f"and average precision from {before.precision:.1%} to {after.precision:.1%}."
    ]
    if outcome.folder is None:
        earlier = f" The earlier tuning in {folder / FOLDER} stays." if (folder / FOLDER).is_dir() else ""
        lines.append(f"Not kept: that is no clear improvement, so nothing was changed.{earlier}")
    else:
        lines.append(f"Kept in {outcome.folder}. Run `shunter publish` to serve it, or delete that folder to undo it.")
        if (folder / CALIBRATION_FILE).exists():
            lines.append("The calibration was made for another encoder; run `shunter calibrate` first.")
    return lines
