"""The message that an agent receives."""

from dataclasses import dataclass, field
from typing import Any

from shunter.messages.budget import Limits
from shunter.messages.plan import Assignment, Plan, Topology
from shunter.messages.request import EarlierTurn, Priority
from shunter.messages.routing import Analysis, Candidate, Clarification, LayerName, LlmAnswer, Question, Reason
from shunter.messages.serialise import adapter

# The fields that an agent's message leaves out while they have these values. The first release had none of them.
UNSET_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("conversation", "subject", "priority", "budget", "read", "rule", "catalog_name", "mail")),
    **dict.fromkeys(("llm", "question", "clarification", "traceparent")),
    "rerouted_from": (),
    "declined": (),
    "earlier_turns": (),
    "wants_answer": False,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """Where a request goes and why. This is the message that an agent receives.

    Args:
        v: The version of the format.
        id: The request's id.
        delivery_id: Unique to each message that an agent receives. It equals `id` unless the message is a step of
            a plan or has been rerouted.
        text: The request's whole text or, on a step of a plan, the step's.
        meta: The request's `meta`.
        flags: Notes on how the request was read, such as `truncated`.
        scene: The scene, or None on a fallback or a composite.
        queue: The agent's queue, or None on a composite.
        layer: The layer that decided, or `composite` or `fallback`.
        confidence: The probability that `scene` is right, where one was fitted.
        reason: Why the request fell back.
        detail: The rule that matched, or more about the reason, for a person to read.
        candidates: Up to three scenes, best first.
        analysis: The request's intent, entities, domains and keywords.
        repo: The repository of a code request.
        topology: The topology of a code request.
        plan: The plan of a composite or code request, or of a request whose agent reports.
        catalog: The version of the bundle that decided.
        elapsed_ms: Time in the layers, which a batch shares.
        original_text: On a step of a plan, the whole request.
        step: On a step of a plan, what this message asks for.
        conversation: The request's conversation.
        subject: The request's subject.
        priority: The request's priority.
        budget: The request's limits.
        rerouted_from: The scenes that had the request before and were wrong, in order. None is the fallback queue.
        read: The text that was routed, if it is not simply `text`: for a mail, its subject and its sender's own words.
        rule: The rules on `meta` that chose the scene or the queue, or that ruled out the best scene.
        catalog_name: The request's `catalog`: the name of the catalogue that decided, or None for the unnamed one.
        mail: If `text` lacks a mail's attachments, the reference under which Redis keeps the whole mail.
        time: When it was decided, in seconds since the epoch. It plays no part in comparing decisions.
        wants_answer: Whether the producer waits for the agent's reply.
        llm: What the LLM answered, if it was asked.
        declined: The clauses that were left out because they decline an action or were taken back.
        question: What the user is asked. The request goes to `queue` only if the next turn does not answer it.
        clarification: If the layer is `clarified`, the turn that got the question, and the answer.
        earlier_turns: If the request's `earlier_turns` were used, those that were for this scene.
        traceparent: The W3C trace context for the agent to go on from: the routing span, or else the request's.
    """

    v: int = 1
    id: str
    delivery_id: str
    text: str
    meta: Any = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    scene: str | None
    queue: str | None
    layer: LayerName | str
    confidence: float | None = None
    reason: Reason | str | None = None
    detail: str | None = None
    candidates: tuple[Candidate, ...] = ()
    analysis: Analysis = field(default_factory=Analysis)
    repo: str | None = None
    topology: Topology | None = None
    plan: Plan | None = None
    catalog: str
    elapsed_ms: float = 0.0
    original_text: str | None = None
    step: Assignment | None = None
    conversation: str | None = None
    subject: str | None = None
    priority: Priority | None = None
    budget: Limits | None = None
    rerouted_from: tuple[str | None, ...] = ()
    read: str | None = None
    rule: str | None = None
    catalog_name: str | None = None
    mail: str | None = None
    time: float | None = field(default=None, compare=False)
    wants_answer: bool = False
    llm: LlmAnswer | None = None
    declined: tuple[str, ...] = ()
    question: Question | None = None
    clarification: Clarification | None = None
    earlier_turns: tuple[EarlierTurn, ...] = ()
    traceparent: str | None = None


def agent_json(decision: Decision) -> str:
    """Serialise a decision for its agent. It may wait in Redis for long, so `UNSET_FIELDS` are left out."""
    unset = {name for name, value in UNSET_FIELDS.items() if getattr(decision, name) == value}
    return adapter(Decision).dump_json(decision, exclude=unset).decode()
