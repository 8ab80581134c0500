"""The `plans` section of catalog.yaml: the contracts that plans are made of."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import field_validator, model_validator

from shunter.catalog.section import Section
from shunter.messages import Budget

_DEFAULTS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


class Preset(Section):
    """A step is granted `budget`. Under a request's own limits it gets less, but never less than `least`.

    `needs` lists the kinds of artifact that each step before it must hand over.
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
    def _leaves_time(cls, budget: Budget) -> Budget:
        if budget.seconds < 1:
            raise ValueError("seconds must be at least 1, or no agent can answer in time")
        return budget


class Presets(Section):
    """Whatever a catalogue leaves out, down to one dimension of one budget, comes from presets.yaml."""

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
    def _fill_in(cls, data: Any) -> Any:
        return _overlay(_DEFAULTS, data)


def _overlay(default: Any, given: Any) -> Any:
    if not (isinstance(default, dict) and isinstance(given, dict)):
        return given
    return default | {key: _overlay(default.get(key), value) for key, value in given.items()}
