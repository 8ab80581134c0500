"""`shunter audit`."""

from collections.abc import Iterable
from math import ceil, floor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from shunter.cli.console import note, out, print_json
from shunter.cli.inputs import published_settings
from shunter.cli.options import AsJson, CatalogName, RedisUrl
from shunter.errors import ShunterError
from shunter.text import counted, printable

if TYPE_CHECKING:
    from shunter.learning.audit_figures import AuditReport, GroupFigures
    from shunter.transport.audit_labels import BundleAudit, Proportion

commands = typer.Typer()

_SCENES_SHOWN = 20


@commands.command()
def audit(
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(help="Also write the report to this HTML file.")] = None,
    bundle: Annotated[str | None, typer.Option(help="Count only this bundle's decisions.")] = None,
    export: Annotated[
        Path | None, typer.Option(help="Write requests to label to an .xlsx, .csv or .jsonl file.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="How many requests --export writes.")] = 200,
    apply: Annotated[Path | None, typer.Option(help="Take the `scene` column of an exported file.")] = None,
    name: CatalogName = None,
    redis_url: RedisUrl = None,
) -> None:
    """Show the live error and coverage, from labels for a uniform sample of all decisions.

    In a sheet, name several scenes as `billing + support`. A conversation counts once, and a skipped request widens the
    bounds. Labels stay in Redis for a year, without their text.

    --json gives `bundle`, `status`, `verdict` and `sampled`; the figures of the `live` bundle and of all `bundles`;
    those `overall`, by `weeks` and by `scenes`; and `confusions`. Each `error` and `coverage` has `count`, `total`,
    `rate`, `low` and `high`.
    """
    from shunter.catalog.files import write_together
    from shunter.learning.audit import Audit, render_audit
    from shunter.review.sheets.audit_sheet import apply_audit, export_audit
    from shunter.transport.connection import connect

    if export and (apply or as_json or html or bundle):
        raise ShunterError("--export only writes a sheet; give --apply, --json, --html and --bundle without it")
    settings = published_settings(name, redis_url)
    live_audit = Audit(connect(settings), settings)
    if export:
        written = export_audit(live_audit, export, count)
        advice = (
            "Fill in `scene` from the top down (`none` if no scene owns it), then give it to `shunter audit --apply`."
        )
        note(f"Wrote {counted(written, 'request')} to {export}. {advice}" if written else "Nothing waits for a label.")
        return
    if apply:
        note(f"Stored {counted(apply_audit(live_audit, apply), 'label')}.")
    report = live_audit.report(bundle)
    if html:
        write_together({html: render_audit(report)})
        note(f"Wrote {html}.")
    if as_json:
        print_json(report)
    else:
        _print_report(report)


def _print_report(report: "AuditReport") -> None:
    if report.bundles:
        _print_tables(report)
    out.print(f"Bundle {report.bundle or 'none'}. {report.verdict}", style="bold", soft_wrap=True)
    if report.status in ("unmeasured", "undecided") and report.sampled > (report.live.labelled if report.live else 0):
        note("Label in `shunter review --web`, or in a sheet from `shunter audit --export audit.xlsx`.")


def _print_tables(report: "AuditReport") -> None:
    pooled = len(report.bundles) > 1
    scenes = ((scene.name, scene) for scene in report.scenes[:_SCENES_SHOWN])
    out.print(_table("Scene" + ", all bundles" * pooled, scenes))
    if hidden := len(report.scenes[_SCENES_SHOWN:]):
        out.print(f"and {counted(hidden, 'more scene')}, which --json and --html list")
    out.print(_table("Week of", ((week.name, week) for week in report.weeks)))
    bundles = [(one.bundle + " (live)" * (one is report.live), one) for one in report.bundles]
    out.print(_table("Bundle", [*bundles, *[("overall", report.overall)] * pooled]))
    out.print("\nThe ranges are 95% bounds that hold however often you look.")


def _table(heading: str, groups: "Iterable[tuple[str, GroupFigures | BundleAudit]]") -> Table:
    table = Table(heading, "Labels", "Wrong", "Error", "Coverage", title=" ", box=None, pad_edge=False)
    for name, group in groups:
        wrong = f"{group.error.count:,}/{group.error.total:,}"
        table.add_row(printable(name, 24), f"{group.labelled:,}", wrong, _share(group.error), _share(group.coverage))
    return table


def _share(share: "Proportion") -> str:
    return "n/a" if share.rate is None else f"{share.rate:.1%} ({floor(share.low * 100)}–{ceil(share.high * 100)}%)"
