"""List the public names of whichever Shunter is imported, one on a line: `python surface.py DOCS`."""

import dataclasses
import inspect
import re
import sys
from pathlib import Path

from typer.main import get_command

import shunter
from shunter.cli.app import app
from shunter.settings import Settings


def surface(docs):
    names = {fact for name in shunter.__all__ for fact in api(name, getattr(shunter, name))}
    settings = {f"SHUNTER_{name.upper()}" for name in Settings.model_fields}
    return {*names, *commands("shunter", get_command(app)), *settings, *metrics(docs)}


def api(name, value):
    """A name, its parameters, its members and theirs, and for an error what catches it."""
    yield name
    if inspect.isclass(value) and issubclass(value, Exception):
        yield from (f"{name} is caught as {base.__name__}" for base in value.__mro__[1:-3])
        return
    if dataclasses.is_dataclass(value):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
    elif callable(value):
        parameters = inspect.signature(value).parameters
        yield from (f"{name}({parameter})" for parameter in parameters if parameter != "self")
    if inspect.isclass(value):
        for member, found in inspect.getmembers(value):
            is_method = inspect.isfunction(found) and not dataclasses.is_dataclass(value)
            if not member.startswith("_") and (is_method or isinstance(found, property)):
                yield from api(f"{name}.{member}", found)


def commands(name, command):
    yield name
    for parameter in command.params:
        flags = (*parameter.opts, *parameter.secondary_opts)
        yield from (f"{name} {flag}" for flag in flags if flag.startswith("-"))
    for child_name, child in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {child_name}", child)


def metrics(docs):
    """The metrics that the reference lists. tests/deploy holds that list to what is exported."""
    return re.findall(r"^\| `(shunter_\w+)`", (docs / "reference/metrics.md").read_text(), re.MULTILINE)


if __name__ == "__main__":
    print("\n".join(sorted(surface(Path(sys.argv[1])))))
