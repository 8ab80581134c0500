"""`shunter worker`, `http`, `publish`, `rollback` and `unpublish`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import note, out
from shunter.cli.inputs import published_settings
from shunter.cli.options import CatalogFolder, CatalogName, RedisUrl
from shunter.errors import ShunterError
from shunter.settings import Settings, load_settings
from shunter.transport.bundle_registry import BundleRegistry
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
    name: Annotated[str | None, typer.Option(help="The name to publish it under.")] = None,
    metrics_port: Annotated[int | None, typer.Option(help="Default: the first free port from 9464.")] = None,
    metrics_host: Annotated[str | None, typer.Option(help="Default: loopback.")] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Decide and count, but deliver only to a capped log.")
    ] = False,
    redis_url: RedisUrl = None,
) -> None:
    """Serve every published catalogue. Start one worker per core."""
    flags = {"catalog": catalog, "metrics_port": metrics_port, "metrics_host": metrics_host, "redis_url": redis_url}
    flags |= {"shadow": shadow or None, "catalog_name": name}
    connect(load_settings(**flags)).ping()
    # The Celery app reads its settings from the environment.
    os.environ.update({f"SHUNTER_{flag.upper()}": str(value) for flag, value in flags.items() if value is not None})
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
    name: CatalogName = None,
    unless_overruled: Annotated[
        bool, typer.Option("--unless-overruled", help="Do nothing if that would undo a later publish or rollback.")
    ] = False,
    redis_url: RedisUrl = None,
) -> None:
    """Compile a catalogue and switch every running worker to it."""
    from shunter.compile.publishing import publish_catalog

    settings = load_settings(redis_url=redis_url, catalog_name=name)
    if published := publish_catalog(catalog, settings, unless_overruled):
        named = f" as {settings.catalog_name}" if settings.catalog_name else ""
        out.print(f"Published bundle {published.version}{named}: {published.scenes} scenes, {published.gate} gate.")
        if not unless_overruled:
            _await_workers(settings, published.version)


@commands.command()
def rollback(name: CatalogName = None, redis_url: RedisUrl = None) -> None:
    """Switch every running worker back to the bundle before the current one."""
    settings = published_settings(name, redis_url)
    version = BundleRegistry(connect(settings), Keys(settings.prefix, settings.catalog_name)).rollback()
    out.print(f"Rolled back to bundle {version}.")
    _await_workers(settings, version)


@commands.command()
def unpublish(
    name: Annotated[str, typer.Option(help="The name that it was published under.")], redis_url: RedisUrl = None
) -> None:
    """Stop serving a named catalogue, and delete its bundles, samples, corrections and audit labels from Redis."""
    settings = load_settings(redis_url=redis_url, catalog_name=name)
    redis, keys = connect(settings), Keys(settings.prefix, name)
    BundleRegistry(redis, keys).remove()
    Fleet(redis, keys).await_bundle(None, _SWITCH_SECONDS)
    # Workers add to the samples until they have dropped the catalogue.
    BundleRegistry(redis, keys).remove()
    out.print(f"Removed the catalogue {name}. Requests that name it now become dead letters.")


def _await_workers(settings: Settings, version: str) -> None:
    name = settings.catalog_name
    workers = Fleet(connect(settings), Keys(settings.prefix, name)).await_bundle(version, _SWITCH_SECONDS)
    if refusing := [beat.name for beat in workers if beat.state_of(name).refused == version]:
        command = f"shunter rollback --name {name}" if name else "shunter rollback"
        raise ShunterError(f"{', '.join(refusing)} refused it; see the log there, and run `{command}`")
    serving = sum(beat.state_of(name).bundle == version for beat in workers)
    note(f"{serving} of {len(workers)} workers serve it." if workers else "No worker is running yet.")
