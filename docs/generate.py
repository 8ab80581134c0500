"""Write the references that the code describes: `python docs/generate.py`."""

import inspect
import re
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from prometheus_client.metrics import MetricWrapperBase
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.main import get_command

import shunter
from shunter.catalog.model import Config, Scene, SelectorConfig
from shunter.catalog.presets import PlanRules
from shunter.catalog.section import Destination
from shunter.cli.app import app
from shunter.http import metrics as gateway_metrics
from shunter.serving import gauge_definitions, metrics, shared_llm
from shunter.settings import Settings

REFERENCE = Path(__file__).parent / "reference"
_NOTICE = "<!-- Written by docs/generate.py. Edit the code, not this page. -->"
_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)
_ENTRY = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)
_HEADINGS = {"Args": "Argument", "Attributes": "Attribute", "Raises": "Raises"}
# The models that users fill in, by the heading of their table.
CONFIGURATION = {
    "A scene": Scene,
    "A destination": Destination,
    "catalog.yaml": Config,
    "plans": PlanRules,
    "selector": SelectorConfig,
    "Environment variables": Settings,
}
_ABOUT_METRICS = """\
Each worker serves Prometheus metrics at `http://127.0.0.1:9464/metrics`, or on the next free port, without
authentication. They show the names of scenes and queues, and nothing of a request. Add up counters and histograms over
workers, and take the `max` of a gauge. The series of a named catalogue have the further label `catalog`."""
_ABOUT_ALERTS = """\
Each alert in [alerts.yml](../../deploy/prometheus/alerts.yml) has a `summary`, and an `action` that says what to do.
The thresholds are starting points, not fitted to production traffic. The alerts and the
[Grafana dashboard](../../deploy/grafana/dashboards/shunter.json) treat each Prometheus job as one router."""


def pages() -> dict[Path, str]:
    """Return the path and the text of each generated page."""
    found = {"api.md": _api(), "cli.md": _cli(), "settings.md": _settings(), "metrics.md": _metrics()}
    return {REFERENCE / name: "\n\n".join(blocks) + "\n" for name, blocks in found.items()}


def described(model: type[BaseModel]) -> dict[str, str]:
    """Return what the model's docstring says of each of its fields."""
    return dict(_ENTRY.findall(inspect.getdoc(model) or ""))


def _api() -> Iterator[str]:
    yield from ("# Python API", _NOTICE, "Import every name from `shunter`.")
    for name in shunter.__all__:
        yield from _api_entry(name, getattr(shunter, name))


def _cli() -> Iterator[str]:
    yield from ("# Command line", _NOTICE, "A user's mistake prints `error:` with its cause, and exits with status 2.")
    yield from _commands("shunter", get_command(app))


def _settings() -> Iterator[str]:
    yield from ("# Catalogue keys and settings", _NOTICE)
    for heading, model in CONFIGURATION.items():
        yield f"## {heading}"
        yield _SECTION.sub("", inspect.getdoc(model) or "").strip()
        rows = []
        for name, meaning in described(model).items():
            shown = f"SHUNTER_{name.upper()}" if model is Settings else name
            rows.append((f"`{shown}`", _default(model.model_fields[name]), meaning))
        yield _table(("Name", "Default", "Meaning"), rows)


def _default(field: FieldInfo) -> str:
    """Return a default as YAML, if it is a plain value or a list of words. The docstring gives any other."""
    value = field.default
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if isinstance(value, int | float | str) and value != "":
        return f"`{value}`"
    if isinstance(value, tuple) and value and isinstance(value[0], str):
        return f"`[{', '.join(value)}]`"
    return ""


def _metrics() -> Iterator[str]:
    headings = ("Metric", "Type", "Labels", "Meaning")
    yield from ("# Metrics and alerts", _NOTICE, _ABOUT_METRICS)
    yield _table(headings, _metric_rows(gauge_definitions, metrics, shared_llm))
    yield "## The gateway"
    yield "Each `shunter http` serves these at `/metrics` on its own port."
    yield _table(headings, _metric_rows(gateway_metrics))
    yield from ("## Alerts and the dashboard", _ABOUT_ALERTS)


def _metric_rows(*modules: ModuleType) -> list[tuple[str, ...]]:
    rows = []
    for value in (value for module in modules for value in vars(module).values()):
        if isinstance(value, gauge_definitions.GaugeDefinition):
            rows.append((f"`{value.name}`", "gauge", value.label, value.documentation))
        elif isinstance(value, MetricWrapperBase):
            [family] = value.describe()
            name = f"{family.name}_total" if family.type == "counter" else family.name
            labels = ", ".join(label for label in value._labelnames if label != "catalog")
            rows.append((f"`{name}`", family.type, labels, family.documentation))
    return sorted(rows)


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
        rows = [(f"`{name}`", text) for name, text in _ENTRY.findall(found[2])]
        return _table((_HEADINGS[found[1]], "Meaning"), rows) + "\n"

    return _SECTION.sub(section, inspect.getdoc(value) or "").strip()


def _commands(name: str, command: Any) -> Iterator[str]:
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    yield f"## {name}"
    yield inspect.cleandoc(command.help or "")
    rows = [(_parameter(one, one in arguments), _meaning(one)) for one in command.params]
    if rows:
        yield _table(("Argument", "Meaning"), rows)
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


def _table(headings: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    header, *lines = (f"| {' | '.join(map(_cell, row))} |" for row in (headings, *rows))
    return "\n".join([header, "|---" * len(headings) + "|", *lines])


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
