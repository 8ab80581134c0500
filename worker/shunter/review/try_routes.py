"""The route behind the tab Try a request."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from fastapi import APIRouter, Response

from shunter.errors import InvalidMessage
from shunter.layers.tightening import describe
from shunter.messages import Decision, Request, from_json
from shunter.review.api import as_json
from shunter.review.deployment import Deployment
from shunter.review.labelling.workspace import Workspace
from shunter.router import Router
from shunter.transport.wire import as_received

# Each earlier turn is routed too, and may cost a call to the LLM.
_MAX_TURNS = 20


@dataclass(frozen=True, slots=True)
class EarlierTurn:
    """What the user said before, and what the agent answered."""

    text: str
    reply: str = ""


@dataclass(frozen=True, slots=True)
class Trial:
    """A request as it was typed into the form. `meta` is JSON, and an empty field was not given."""

    text: str
    subject: str = ""
    meta: str = ""
    repo: str = ""
    earlier: tuple[EarlierTurn, ...] = ()


def routes(deployment: Deployment, workspace: Workspace) -> APIRouter:
    """Return the route that decides a request with the catalogue in the folder. Nothing is delivered or stored."""
    router = APIRouter()

    @router.post("/try")
    def try_request(trial: Trial) -> Response:
        trial_router = workspace.run(workspace.trial_router)
        trial_router.use_gate(deployment.gate_for(trial_router))
        *earlier, decision = _decide(trial_router, trial)
        gate = trial_router.gate
        needed = gate.correction(min(gate.cutoff, 1)) if gate.correction else gate.cutoff
        return as_json({"decision": decision, "earlier": earlier, "needed": needed, "tightened": describe(gate)})

    return router


def _decide(router: Router, trial: Trial) -> list[Decision]:
    """Return the decisions of the earlier turns and then of the request, in a conversation of their own."""
    if len(trial.earlier) > _MAX_TURNS:
        raise InvalidMessage(f"give at most {_MAX_TURNS} earlier turns")
    meta = from_json(dict[str, Any], trial.meta, "meta") if trial.meta.strip() else {}
    conversation = uuid4().hex if trial.earlier else None
    repo = trial.repo.strip() or None
    turns = [Request("earlier", turn.text, meta=meta, conversation=conversation) for turn in trial.earlier]
    request = Request("trial", trial.text, repo, meta=meta, conversation=conversation, subject=trial.subject or None)
    replies = [turn.reply or None for turn in trial.earlier]
    return router.decide(list(map(as_received, [*turns, request])), replies=[*replies, None])
