"""`shunter index`."""

import time

import typer

from shunter.cli.console import out, warn
from shunter.cli.options import CatalogFolder
from shunter.errors import CatalogError
from shunter.settings import load_settings
from shunter.text import printable

commands = typer.Typer()


@commands.command()
def index(folder: CatalogFolder) -> None:
    """Build or refresh the index of each repository. `shunter publish` then sends it to the workers."""
    from shunter.catalog.loader import load_catalog
    from shunter.topology.indexing.repos import refresh_repo

    catalog, settings = load_catalog(folder), load_settings()
    if not catalog.config.repos:
        raise CatalogError(
            f"{folder / 'catalog.yaml'} names no repository; add a line such as `repos: {{shop: ../shop}}`"
        )
    for repo in catalog.config.repos:
        start = time.perf_counter()
        done = refresh_repo(catalog, repo, settings)
        out.print(
            f"{printable(repo)}: {done.files:,} files ({done.parsed:,} parsed now), {done.symbols:,} symbols, "
            f"{done.edges:,} edges, in {time.perf_counter() - start:.1f} s",
            soft_wrap=True,
        )
        if not done.files:
            warn(f"{printable(repo)} has no file to index; check its path and its .gitignore")
