"""A plan's state in Redis."""

from typing import Any

from pydantic_core import from_json, to_json


def upgrade_plan(stored: bytes) -> bytes:
    """Add the record of the current attempt to each step that release 0.1 sent, which kept no such records."""
    try:
        plan = from_json(stored)
        unrecorded = [state for state in plan["steps"] if state["attempt"] > _last_recorded(state)]
        for state in unrecorded:
            state["attempts"] = [*state.get("attempts", ()), _current_attempt(state)]
    except (ValueError, KeyError, TypeError):  # The caller's validation says what is damaged.
        return stored
    return to_json(plan) if unrecorded else stored


def _last_recorded(state: dict[str, Any]) -> int:
    return max((attempt["number"] for attempt in state.get("attempts", ())), default=0)


def _current_attempt(state: dict[str, Any]) -> dict[str, Any]:
    budget = state["step"]["contract"]["budget"]
    return {
        "number": state["attempt"],
        "budget": {name: max(amount - state["spent"][name], 0) for name, amount in budget.items()},
        "timeout": state["due"] - state["released"],
        "taken": state["released"],
        "status": "open" if state["status"] in ("running", "abandoned") else "answered",
    }
