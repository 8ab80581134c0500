"""Layers, encoders and deliveries that other packages register as entry points. docs/how-to/extend.md shows how."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any, Literal

from shunter.errors import CatalogError
from shunter.text import suggest

Group = Literal["shunter.layers", "shunter.encoders", "shunter.deliveries"]


def plugin_names(group: Group) -> list[str]:
    """Return the names that installed packages have registered in a group."""
    return sorted(entry_points(group=group).names)


@cache
def load_plugin(group: Group, name: str) -> Any:
    """Import the object registered under `name`. Raises CatalogError if no installed package has one."""
    for entry_point in entry_points(group=group, name=name):
        return entry_point.load()
    raise CatalogError(f"no installed package adds {name!r} to {group}; {suggest(name, plugin_names(group))}")
