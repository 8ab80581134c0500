"""What `shunter calibrate --repo` prints."""

from rich.table import Column, Table

from shunter.cli.console import out
from shunter.topology.training.calibrate import SelectorFit
from shunter.topology.weights import SIZES

_FIGURES = ("Tokens", "Right", "Confidence", "File first", "In five")


def show_selector_fit(fit: SelectorFit) -> None:
    sizes = ", ".join(f"{fit.sizes[size]:,} {size}" for size in SIZES)
    out.print(f"Fitted the selector to {fit.source} ({sizes}).", soft_wrap=True)
    table = Table(f"On the newest {fit.checked:,}", *(Column(name, justify="right") for name in _FIGURES), box=None)
    for name, score in fit.scores.items():
        shares = (score.right, score.confidence, score.first, score.in_five)
        table.add_row(name, f"{score.tokens:,.0f}", *("" if share is None else f"{share:.0%}" for share in shares))
    out.print(table)
    out.print("Tokens is the mean cost of a request: every plan granted until one is large enough.", soft_wrap=True)
    if fit.saved:
        out.print(f"Saved in {fit.saved}; delete that file to go back to the defaults.", soft_wrap=True)
    else:
        out.print("Not saved: the fit does worse than the defaults, so nothing was changed.", soft_wrap=True)
