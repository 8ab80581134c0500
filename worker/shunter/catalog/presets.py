"""The `plans` section of catalog.yaml: the rules that plans follow, and the contract for each kind of step."""

from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from pydantic import field_validator, model_validator

from shunter.catalog.section import Section, omitted_when_unset
from shunter.messages import Budget, Limits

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


class PlanRules(Section):
    """How plans wait, retry and ask for approval. These keys go under `plans` in catalog.yaml.

    Attributes:
        approve_above: A plan that would be granted more than this, in any dimension named, waits for approval.
        queue_seconds: How long a step may wait for an agent to take it. By default, ten times the step's seconds.
        retry_seconds: The pause before a failed step's first retry. Each later pause is four times longer.
        max_reworks: How many times a plan's steps may be sent back.
    """

    approve_above: Limits | None = omitted_when_unset()
    queue_seconds: float | None = omitted_when_unset(None, gt=0, le=1e9)
    retry_seconds: float = omitted_when_unset(2, ge=0, le=1e9)
    max_reworks: int = omitted_when_unset(2, ge=0)


class Presets(PlanRules):
    """The rules, and the preset of each kind of step. Any value that a catalogue leaves out comes from presets.yaml."""

    request: Preset = Preset(**_DEFAULTS["request"])
    fastpath: Preset = Preset(**_DEFAULTS["fastpath"])
    subagent: Preset = Preset(**_DEFAULTS["subagent"])
    group: Preset = Preset(**_DEFAULTS["group"])
    review: Preset = Preset(**_DEFAULTS["review"])
    explore: Preset = Preset(**_DEFAULTS["explore"])
    read: Preset = Preset(**_DEFAULTS["read"])
    synthesise: Preset = Preset(**_DEFAULTS["synthesise"])
    implement: Preset = omitted_when_unset(Preset(**_DEFAULTS["implement"]))

    @cached_property
    def rules(self) -> PlanRules:
        """The rules without the presets."""
        return PlanRules(**{name: getattr(self, name) for name in PlanRules.model_fields})

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, data: Any) -> Any:
        return _overlay(_DEFAULTS, data)


def _overlay(default: Any, given: Any) -> Any:
    if not (isinstance(default, dict) and isinstance(given, dict)):
        return given
    return default | {key: _overlay(default.get(key), value) for key, value in given.items()}
