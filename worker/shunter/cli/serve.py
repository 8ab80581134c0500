"""`shunter worker`, `http`, `publish` and `rollback`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import note, out
from shunter.cli.options import CatalogFolder, RedisUrl
from shunter.errors import ShunterError
from shunter.settings import load_settings
from shunter.transport.connection import connect
from shunter.transport.fleet import SILENCE_SECONDS, Fleet
from shunter.transport.keys import Keys

commands = typer.Typer()

# How long to wait for workers to switch bundles. The heartbeat of one that has just died expires within it.
_SWITCH_SECONDS = 2 * SILENCE_SECONDS


@commands.command()
def worker(
    catalog: Annotated[
        Path | None, typer.Option(help="Publish this catalogue first, unless that would undo a later publish.")
    ] = None,
    metrics_port: Annotated[int | None, typer.Option(help="Default: the first free port from 9464.")] = None,
    metrics_host: Annotated[str | None, typer.Option(help="Default: loopback.")] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Decide and count, but deliver only to a capped log.")
    ] = False,
    redis_url: RedisUrl = None,
) -> None:
    """Serve the published bundle. Start one worker per core."""
    flags = {"catalog": catalog, "metrics_port": metrics_port, "metrics_host": metrics_host, "redis_url": redis_url}
    flags["shadow"] = shadow or None
    connect(load_settings(**flags)).ping()
    # The Celery app reads its settings from the environment.
    os.environ.update({f"SHUNTER_{name.upper()}": str(value) for name, value in flags.items() if value is not None})
    from celery.app.utils import find_app

    celery_worker = find_app("shunter_tasks").Worker(quiet=True)
    celery_worker.start()
    raise typer.Exit(celery_worker.exitcode)


@commands.command()
def http(
    port: Annotated[int | None, typer.Option(help="Default: 8080.")] = None,
    host: Annotated[str | None, typer.Option(help="Default: loopback. Any other needs SHUNTER_HTTP_TOKEN.")] = None,
    redis_url: RedisUrl = None,
) -> None:
    """Serve the HTTP API, for producers and agents that do not speak Redis."""
    from shunter.http.app import serve_gateway

    serve_gateway(load_settings(http_port=port, http_host=host, redis_url=redis_url))


@commands.command()
def publish(
    catalog: CatalogFolder,
    unless_overruled: Annotated[
        bool, typer.Option("--unless-overruled", help="Do nothing if that would undo a later publish or rollback.")
    ] = False,
    redis_url: RedisUrl = None,
) -> None:
    """Compile a catalogue and switch every running worker to it."""
    from shunter.compile.publishing import publish_catalog

    settings = load_settings(redis_url=redis_url)
    if published := publish_catalog(catalog, settings, unless_overruled):
        out.print(f"Published bundle {published.version}: {published.scenes} scenes, {published.gate} gate.")
        if not unless_overruled:
            _await_workers(Fleet(connect(settings), Keys(settings.prefix)), published.version)


@commands.command()
def rollback(redis_url: RedisUrl = None) -> None:
    """Switch every running worker back to the bundle before the current one."""
    from shunter.transport.bundle_registry import BundleRegistry

    settings = load_settings(redis_url=redis_url)
    redis, keys = connect(settings), Keys(settings.prefix)
    version = BundleRegistry(redis, keys).rollback()
    out.print(f"Rolled back to bundle {version}.")
    _await_workers(Fleet(redis, keys), version)


def _await_workers(fleet: Fleet, version: str) -> None:
    workers = fleet.await_bundle(version, _SWITCH_SECONDS)
    if refusing := [beat.name for beat in workers if beat.refused == version]:
        raise ShunterError(f"{', '.join(refusing)} refused it; see the log there, and run `shunter rollback`")
    serving = sum(beat.bundle == version for beat in workers)
    note(f"{serving} of {len(workers)} workers serve it." if workers else "No worker is running yet.")
