"""Shunter routes natural-language requests to the queues of AI agents.

Each name is imported when it is first used, so a producer or an agent never loads a model's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shunter.agents.agent import Agent
    from shunter.agents.job import Escalate, Job, OverBudget
    from shunter.agents.task import celery_agent
    from shunter.client import Client
    from shunter.compile.build import load_router
    from shunter.errors import ShunterError
    from shunter.messages import Decision, Request

__all__ = ["Agent", "Client", "Decision", "Escalate", "Job", "OverBudget", "Request", "ShunterError"]
__all__ += ["celery_agent", "load_router"]

_HOMES = {
    "Agent": "agents.agent",
    "Client": "client",
    "Decision": "messages",
    "Escalate": "agents.job",
    "Job": "agents.job",
    "OverBudget": "agents.job",
    "Request": "messages",
    "ShunterError": "errors",
    "celery_agent": "agents.task",
    "load_router": "compile.build",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shunter' has no attribute {name!r}")
    return getattr(import_module(f"shunter.{_HOMES[name]}"), name)
