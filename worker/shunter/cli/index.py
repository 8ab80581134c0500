"""`shunter index`."""

import time
from contextlib import suppress
from typing import Annotated

import typer

from shunter.cli.console import note, out, warn
from shunter.cli.options import CatalogFolder, CatalogName, RedisUrl
from shunter.errors import CatalogError, ShunterError
from shunter.settings import load_settings
from shunter.text import printable

commands = typer.Typer()


@commands.command()
def index(
    folder: CatalogFolder,
    follow: Annotated[bool, typer.Option("--follow", help="Keep the workers' index at a git branch's tip.")] = False,
    branch: Annotated[str | None, typer.Option(help="The branch to follow. Default: the one checked out.")] = None,
    interval: Annotated[float, typer.Option(min=0.1, max=86_400, help="Seconds between looks at the branch.")] = 10,
    name: CatalogName = None,
    redis_url: RedisUrl = None,
) -> None:
    """Build or refresh the index of each repository. `shunter publish` or `--follow` sends it to the workers.

    `publish` indexes the checkout with its uncommitted edits. --follow reads commits from git's objects instead, and
    fetches to `refs/shunter/`, so it leaves the checkout alone and works in bare clones. It does not index submodules.
    Its index survives a rollback, and serves until the next `publish` after it stops.
    """
    from shunter.catalog.loader import load_catalog
    from shunter.topology.indexing.repos import refresh_repo

    catalog, settings = load_catalog(folder), load_settings(redis_url=redis_url, catalog_name=name)
    if not catalog.config.repos:
        raise CatalogError(
            f"{folder / 'catalog.yaml'} names no repository; add a line such as `repos: {{shop: ../shop}}`"
        )
    if branch and not follow:
        raise ShunterError("--branch goes with --follow; without it, the files are indexed as they are checked out")
    if follow:
        from shunter.compile.following import BranchFollower

        follower = BranchFollower(catalog, settings, branch)
        note(f"Looking for new commits every {interval:g} s. Ctrl-C stops.")
        with suppress(KeyboardInterrupt):
            for sent in follower.follow(interval):
                out.print(printable(f"{sent.repo}: sent {sent.branch} at {sent.commit} to the workers"), soft_wrap=True)
        return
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
