"""`shunter tune`."""

import typer

from shunter.catalog.loader import load_catalog
from shunter.cli.console import out
from shunter.cli.options import CatalogFolder
from shunter.settings import load_settings
from shunter.text import printable

commands = typer.Typer()


@commands.command()
def tune(folder: CatalogFolder) -> None:
    """Fine-tune the encoder on the catalogue's examples. It is kept only if held-out examples improve."""
    from shunter.compile.saved_calibration import CALIBRATION_FILE
    from shunter.encoders.tuned import FOLDER
    from shunter.training import tuning

    outcome = tuning.tune(load_catalog(folder), load_settings())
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
    out.print("\n".join(map(printable, lines)), soft_wrap=True)
