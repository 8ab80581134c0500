"""The `plans` section of catalog.yaml: the contract for each kind of step in a plan."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import field_validator, model_validator

from shunter.catalog.section import Section
from shunter.messages import Budget

_DEFAULTS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


class Preset(Section):
    """The contract for one kind of step.

    The step is granted `budget`. If the request has limits of its own it may get less, but never less than `least`.
    `needs` lists the kinds of artifact that each step before it must produce.
    """

    instructions: str
    done_when: str
    budget: Budget
    least: Budget
    tools: tuple[str, ...] = ()
    model: str | None = None
    needs: tuple[str, ...] = ()

    @field_validator("budget")
    @classmethod
    def _require_time(cls, budget: Budget) -> Budget:
        if budget.seconds < 1:
            raise ValueError("seconds must be at least 1, or no agent can answer in time")
        return budget


class Presets(Section):
    """The preset of each kind of step. Any value that a catalogue leaves out comes from presets.yaml."""

    request: Preset = Preset(**_DEFAULTS["request"])
    fastpath: Preset = Preset(**_DEFAULTS["fastpath"])
    subagent: Preset = Preset(**_DEFAULTS["subagent"])
    group: Preset = Preset(**_DEFAULTS["group"])
    review: Preset = Preset(**_DEFAULTS["review"])
    explore: Preset = Preset(**_DEFAULTS["explore"])
    read: Preset = Preset(**_DEFAULTS["read"])
    synthesise: Preset = Preset(**_DEFAULTS["synthesise"])

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, data: Any) -> Any:
        return _overlay(_DEFAULTS, data)


def _overlay(default: Any, given: Any) -> Any:
    if not (isinstance(default, dict) and isinstance(given, dict)):
        return given
    return default | {key: _overlay(default.get(key), value) for key, value in given.items()}
