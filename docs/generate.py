"""Write the API and command-line references from the code: `python docs/generate.py`."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

from typer.main import get_command

import shunter
from shunter.cli.app import app

REFERENCE = Path(__file__).parent / "reference"
_NOTICE = "<!-- Written by docs/generate.py. Edit the code, not this page. -->"
_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)
_ENTRY = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)
_HEADINGS = {"Args": "Argument", "Attributes": "Attribute", "Raises": "Raises"}


def pages() -> dict[Path, str]:
    """Return the path and the text of each generated page."""
    api = ["# Python API", _NOTICE, "Import every name from `shunter`."]
    api += [block for name in shunter.__all__ for block in _api_entry(name, getattr(shunter, name))]
    cli = ["# Command line", _NOTICE, "A user's mistake prints `error:` with its cause, and exits with status 2."]
    cli += _commands("shunter", get_command(app))
    return {REFERENCE / name: "\n\n".join(blocks) + "\n" for name, blocks in {"api.md": api, "cli.md": cli}.items()}


def public_members(kind: type) -> dict[str, Any]:
    """Return the public methods and properties that Shunter defines on a class. Of a dataclass, only properties."""
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith("shunter")]
    members = {name: value for base in own for name, value in vars(base).items() if not name.startswith("_")}
    shown = property if is_dataclass(kind) else (property, FunctionType)
    return {name: value for name, value in members.items() if isinstance(value, shown)}


def _api_entry(name: str, value: Any) -> Iterator[str]:
    yield f"## {name}"
    if inspect.isclass(value) and issubclass(value, Exception):
        yield f"Subclass of {' and '.join(f'`{base.__name__}`' for base in value.__bases__)}."
    else:
        yield _signature(name, value)
    yield _markdown(value)
    for member_name, member in public_members(value).items() if inspect.isclass(value) else ():
        yield f"### {name}.{member_name}"
        if not isinstance(member, property):
            yield _signature(member_name, member)
        yield _markdown(member)


def _signature(name: str, value: Any) -> str:
    signature = inspect.signature(value)
    shown = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    prefix = "async " if inspect.iscoroutinefunction(value) else ""
    return f"`{prefix}{name}{signature.replace(parameters=shown, return_annotation=signature.empty)}`"


def _markdown(value: Any) -> str:
    def section(found: re.Match[str]) -> str:
        if found[1] == "Returns":
            return f"**Returns:** {_cell(found[2])}\n"
        return _table(_HEADINGS[found[1]], [(f"`{name}`", text) for name, text in _ENTRY.findall(found[2])]) + "\n"

    return _SECTION.sub(section, inspect.getdoc(value) or "").strip()


def _commands(name: str, command: Any) -> Iterator[str]:
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    yield f"## {name}"
    yield inspect.cleandoc(command.help or "")
    rows = [(_parameter(one, one in arguments), _meaning(one)) for one in command.params]
    if rows:
        yield _table("Argument", rows)
    for child_name, child in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {child_name}", child)


def _parameter(parameter: Any, positional: bool) -> str:
    if positional:
        return f"`{parameter.metavar or parameter.name.upper()}`"
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return ", ".join(f"`{flag}{value}`" for flag in (*parameter.opts, *parameter.secondary_opts))


def _meaning(parameter: Any) -> str:
    default = f" Default: `{parameter.default}`." if parameter.default and parameter.default is not True else ""
    variable = f" Also `{parameter.envvar}`." if parameter.envvar else ""
    return f"{parameter.help or ''}{' Required.' if parameter.required else default}{variable}"


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *(f"| {name} | {_cell(text)} |" for name, text in rows)])


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
