"""The command line's entry point. It registers the commands, and reports a user's mistake with exit status 2."""

import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import redis
import typer

from shunter.cli import (
    audit,
    catalog,
    demo,
    evaluate,
    forget,
    history,
    index,
    learn,
    operate,
    plans,
    review,
    route,
    send,
    serve,
    tune,
)
from shunter.cli.console import note, out, showing_library_output
from shunter.errors import ShunterError
from shunter.text import printable

app = typer.Typer(
    help="Route natural-language requests to the queues of AI agents.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,
)
_PREPARING = (demo, catalog, route, evaluate, tune, index)
_OPERATING = (serve, send, operate, history, plans, review, learn, audit, forget)
for group in (*_PREPARING, *_OPERATING):
    app.add_typer(group.commands)


def _show_version(asked: bool) -> None:
    if asked:
        out.print(f"shunter {version('shunter')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None: ...


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        # A terminal that is not UTF-8 cannot show every request.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with showing_library_output():
            app(prog_name="shunter")
    except redis.RedisError as error:
        _fail(f"Redis: {str(error).rstrip('.')}. Check that it runs and that SHUNTER_REDIS_URL names it.")
    except ShunterError as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        _fail(f"this needs {error.name}, which the full install of Shunter has; run `pip install .` in its repository")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))


def _fail(message: str) -> None:
    note("error: " + "\n".join(map(printable, message.splitlines())))
    sys.exit(2)
