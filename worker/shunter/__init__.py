"""Shunter routes natural-language requests to the queues of AI agents.

Each name is imported when it is first used, so a producer or an agent never loads a model's libraries.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shunter.agents.agent import Agent as Agent
    from shunter.agents.async_agent import AsyncAgent as AsyncAgent
    from shunter.agents.job import Cancelled as Cancelled
    from shunter.agents.job import Escalate as Escalate
    from shunter.agents.job import Job as Job
    from shunter.agents.job import NotMine as NotMine
    from shunter.agents.job import OverBudget as OverBudget
    from shunter.agents.job import Rework as Rework
    from shunter.agents.task import celery_agent as celery_agent
    from shunter.answer_stream import AnswerStream as AnswerStream
    from shunter.answer_stream import AsyncAnswerStream as AsyncAnswerStream
    from shunter.async_client import AsyncClient as AsyncClient
    from shunter.client import Client as Client
    from shunter.compile.build import load_router as load_router
    from shunter.errors import AnswerFailed as AnswerFailed
    from shunter.errors import BacklogFull as BacklogFull
    from shunter.errors import BundleError as BundleError
    from shunter.errors import CatalogError as CatalogError
    from shunter.errors import DeadLettered as DeadLettered
    from shunter.errors import InvalidMessage as InvalidMessage
    from shunter.errors import ShunterError as ShunterError
    from shunter.errors import UnknownCatalog as UnknownCatalog
    from shunter.errors import UnknownRequest as UnknownRequest
    from shunter.errors import WaitTimeout as WaitTimeout
    from shunter.messages import Analysis as Analysis
    from shunter.messages import Answer as Answer
    from shunter.messages import Artifact as Artifact
    from shunter.messages import Assignment as Assignment
    from shunter.messages import Budget as Budget
    from shunter.messages import Candidate as Candidate
    from shunter.messages import Clarification as Clarification
    from shunter.messages import ComplexityVector as ComplexityVector
    from shunter.messages import Contract as Contract
    from shunter.messages import Decision as Decision
    from shunter.messages import EarlierTurn as EarlierTurn
    from shunter.messages import Limits as Limits
    from shunter.messages import Plan as Plan
    from shunter.messages import Question as Question
    from shunter.messages import Request as Request
    from shunter.messages import Restart as Restart
    from shunter.messages import Step as Step
    from shunter.messages import Topology as Topology
    from shunter.plans.state import PlanRun as PlanRun
    from shunter.plans.state import StepRun as StepRun
    from shunter.router import Router as Router

# The public names, in the order of the API reference, and the module of each.
_MODULES = {
    "Client": "client",
    "AsyncClient": "async_client",
    "AnswerStream": "answer_stream",
    "AsyncAnswerStream": "answer_stream",
    "load_router": "compile.build",
    "Router": "router",
    "Agent": "agents.agent",
    "AsyncAgent": "agents.async_agent",
    "Job": "agents.job",
    "Escalate": "agents.job",
    "Rework": "agents.job",
    "NotMine": "agents.job",
    "OverBudget": "agents.job",
    "Cancelled": "agents.job",
    "celery_agent": "agents.task",
    "Request": "messages",
    "EarlierTurn": "messages",
    "Decision": "messages",
    "Answer": "messages",
    "Restart": "messages",
    "Question": "messages",
    "Clarification": "messages",
    "Candidate": "messages",
    "Analysis": "messages",
    "Topology": "messages",
    "ComplexityVector": "messages",
    "Plan": "messages",
    "Step": "messages",
    "Contract": "messages",
    "Assignment": "messages",
    "Artifact": "messages",
    "Budget": "messages",
    "Limits": "messages",
    "PlanRun": "plans.state",
    "StepRun": "plans.state",
    "ShunterError": "errors",
    "CatalogError": "errors",
    "BundleError": "errors",
    "InvalidMessage": "errors",
    "BacklogFull": "errors",
    "DeadLettered": "errors",
    "AnswerFailed": "errors",
    "UnknownCatalog": "errors",
    "UnknownRequest": "errors",
    "WaitTimeout": "errors",
}
# A library that each of these needs and a light install lacks. `from shunter import *` must work there too.
_NEEDS = {"Router": "onnxruntime", "load_router": "scipy"}
__all__ = [name for name in _MODULES if name not in _NEEDS or find_spec(_NEEDS[name])]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'shunter' has no attribute {name!r}")
    try:
        return getattr(import_module(f"shunter.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        raise ImportError(f"shunter.{name} needs {error.name}, which the full install of Shunter has") from error


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
