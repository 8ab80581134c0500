"""`shunter forget`."""

from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import out, print_json
from shunter.cli.options import AsJson, CatalogName, RedisUrl
from shunter.settings import load_settings
from shunter.text import printable

commands = typer.Typer()


@commands.command()
def forget(
    ids: Annotated[list[str] | None, typer.Argument(help="The ids of requests.")] = None,
    id: Annotated[list[str] | None, typer.Option(help="The id of a request. Repeatable.")] = None,
    conversation: Annotated[list[str] | None, typer.Option(help="The id of a conversation. Repeatable.")] = None,
    meta: Annotated[
        list[str] | None, typer.Option(help="KEY=VALUE, or a JSON object. If repeated, a request must have them all.")
    ] = None,
    text: Annotated[list[str] | None, typer.Option(help="The whole text of a request or example. Repeatable.")] = None,
    catalog: Annotated[
        Path | None, typer.Option(envvar="SHUNTER_CATALOG", help="The catalogue's folder, to search that too.")
    ] = None,
    publish: Annotated[bool, typer.Option("--publish", help="Publish the catalogue if it had the text.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be removed, and change nothing.")] = False,
    name: CatalogName = None,
    as_json: AsJson = False,
    redis_url: RedisUrl = None,
) -> None:
    """Delete requests from everything that Shunter keeps, and list what it cannot reach.

    It is safe to repeat. It reads all of the deployment's keys twice, so give several ids to one call. Without --name
    it means the unnamed catalogue's requests, but looks for ids under every name.

    Forgetting a turn deletes its conversation's state and any hold. Removing a learned row or an example ends a
    certificate. Other requests' decisions may quote a removed example until they expire. An example that you may have
    written yourself is only reported, until you name it with --text. A scene that is left with nothing to match is
    switched off: its file's name gets `.off`.
    """
    from shunter.forgetting import erasure
    from shunter.forgetting.selection import Selection

    settings = load_settings(redis_url=redis_url, catalog_name=name)
    selection = Selection(
        [*(ids or ()), *(id or ())], conversation or (), meta or (), text or (), settings.catalog_name
    )
    done = erasure.forget(selection, settings, catalog, dry_run, publish)
    if as_json:
        return print_json(done)
    counts = [f"{store}: {count:,}" for store, count in done.removed.items()]
    sections = {
        "Would remove" if dry_run else "Removed": counts or ["nothing, as nothing that is kept matches"],
        "Cannot reach": done.unreachable,
        "Notes": done.notes,
    }
    for heading, lines in sections.items():
        if lines:
            out.print(heading, style="bold")
            out.print("\n".join(f"  {printable(line)}" for line in lines), soft_wrap=True)
    return None
