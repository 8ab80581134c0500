"""The entry point: gathers the commands and turns a user's mistake into exit status 2."""

import sys

import redis
import typer

from shunter.cli import catalog, demo, evaluate, index, learn, operate, route, serve, traffic, tune
from shunter.console import note
from shunter.errors import ShunterError
from shunter.text import printable

app = typer.Typer(
    help="Route natural-language requests to the queues of AI agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (demo, catalog, route, evaluate, tune, index, serve, traffic, operate, learn):
    app.add_typer(group.commands)


def main() -> None:
    try:
        app(prog_name="shunter")
    except redis.RedisError as error:
        _fail(f"Redis: {error} Check that it runs and that SHUNTER_REDIS_URL names it.")
    except (ShunterError, OSError) as error:
        _fail(str(error))


def _fail(message: str) -> None:
    note("error: " + "\n".join(map(printable, message.splitlines())))
    sys.exit(2)
