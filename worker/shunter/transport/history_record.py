"""The compact, masked record that history keeps of a decision, a reroute or the end of a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Literal

import orjson
import pydantic_core

from shunter.catalog.redaction import Redactor
from shunter.messages import Candidate, Decision, LlmAnswer, TopologyName, from_json
from shunter.origin import Origin, origin_of
from shunter.plans.state import PlanRun, PlanStatus, StepRun

Event = Literal["decided", "rerouted", "plan_ended"]

# The characters kept of a text. A request that fell back or needed the LLM keeps more, since people read those.
MAX_TEXT = 300
MAX_UNSURE_TEXT = 2000
# A `meta` with more bytes of JSON is left out. Its values can still be searched for, through the origin.
MAX_META = 500
_AS_IN_DECISION = (
    *("id", "time", "catalog", "catalog_name", "conversation", "traceparent", "text", "flags", "rerouted_from"),
    *("scene", "queue", "layer", "confidence", "reason", "detail", "rule", "candidates", "llm"),
)


@dataclass(frozen=True, slots=True)
class StepRecord:
    """One step of a plan. The fields are those of `Step`, and the `queue` of its agent."""

    id: str
    scene: str | None = None
    queue: str | None = None
    after: tuple[str, ...] = ()
    layer: str | None = None
    confidence: float | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class HistoryRecord:
    """One event in a request's life. Fields that are not listed here are those of its `Decision`.

    Attributes:
        v: The version of the format.
        position: The record's id in the stream. It is unique, and records are in its order.
        time: When Redis stored the record, in seconds since the epoch.
        event: What happened.
        text: The start of the text that was routed, masked. The end of a plan has none.
        meta: The request's `meta`, masked, or None if it is empty or large.
        topology: The name of the topology.
        steps: The steps of the plan, if there is one.
        question: What the user was asked, because two scenes were close.
        clarifies: The id of the request whose question this one answered.
        step: The part of a composite request that was rerouted.
        status: How the plan ended.
        cause: Why the plan failed, was halted or was cancelled.
        tokens: The tokens that the plan spent.
        origin: Hashes of the values in `meta`, by which it is searched.
        text_digest: A hash of the whole text, if `text` is less than that. `forget --text` looks for it.
    """

    v: Literal[1] = 1
    position: str
    time: float
    event: Event = "decided"
    id: str
    catalog: str
    catalog_name: str | None = None
    conversation: str | None = None
    text: str = ""
    meta: Any = None
    scene: str | None = None
    queue: str | None = None
    layer: str
    confidence: float | None = None
    reason: str | None = None
    detail: str | None = None
    rule: str | None = None
    flags: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    llm: LlmAnswer | None = None
    topology: TopologyName | None = None
    steps: tuple[StepRecord, ...] = ()
    question: str | None = None
    clarifies: str | None = None
    step: str | None = None
    rerouted_from: tuple[str | None, ...] = ()
    traceparent: str | None = None
    status: PlanStatus | None = None
    cause: str | None = None
    tokens: int | None = None
    origin: Origin = ()
    text_digest: str | None = None

    def as_decision(self) -> Decision:
        """Return as much of the decision as the record has."""
        shared = {name: getattr(self, name) for name in _AS_IN_DECISION}
        return Decision(delivery_id=self.id, meta=self.meta or {}, **shared)


def parse_record(position: bytes, stored: bytes) -> HistoryRecord:
    """Return the record in a stream entry. Raises InvalidMessage if it is damaged."""
    milliseconds = position.partition(b"-")[0]
    start = b'{"position":"%s","time":%se-3,' % (position, milliseconds)
    return from_json(HistoryRecord, start + stored[1:], "history")


def stored_id(stored: bytes) -> str:
    """Return the id of a stored record's request, several times faster than `parse_record` would."""
    return str(orjson.loads(stored)["id"])


def decision_record(
    decision: Decision, redact: Redactor | None, steps: Sequence[StepRun] = (), part: str | None = None
) -> str:
    """Return the stored form of a decision or a reroute. Without a redactor, it has none of the sender's text.

    `steps` are those of the plan that it starts, and `part` is the id of the step if only that was rerouted.
    """
    fields = _routing_fields(decision, steps)
    fields["candidates"] = [{"scene": one.scene, "confidence": round(one.confidence, 3)} for one in decision.candidates]
    fields["llm"] = decision.llm
    fields["question"] = decision.question and decision.question.text
    fields["clarifies"] = decision.clarification and decision.clarification.id
    if decision.rerouted_from:
        fields["event"] = "rerouted"
        fields["step"] = part
    if redact is not None:
        fields |= _text_fields(decision, redact)
    return _compact_json(fields)


def ending_record(run: PlanRun, redact: Redactor | None) -> str:
    """Return the stored form of a plan's end. Without a redactor it has no cause, which may quote an agent."""
    fields = _routing_fields(run.decision, run.steps)
    fields |= {"event": "plan_ended", "status": run.status, "tokens": run.spent.tokens}
    if run.cause and redact is not None:
        fields["cause"] = _shortened(redact(run.cause), MAX_TEXT)
    return _compact_json(fields)


def masked_text(decision: Decision, redact: Redactor) -> str:
    """Return the text that was routed, masked. Of a mail, that is its subject and its sender's own words."""
    if decision.read == "":  # It fell back unread, and must not be parsed now.
        return ""
    if decision.read is None or not redact:
        return redact(decision.read or decision.text)
    # Clients use this module for the plans that they end, and start faster without the HTML parser.
    from shunter.reading.message import whole_text

    return redact.excerpt(decision.read, whole_text(decision.text, decision.subject))


def text_digest(text: str) -> str:
    """Return a hash of a text that ignores letter case and white space."""
    words = " ".join(text.casefold().split())
    return blake2b(words.encode(errors="replace"), digest_size=6).hexdigest()


def _routing_fields(decision: Decision, steps: Sequence[StepRun]) -> dict[str, Any]:
    return {
        "v": 1,
        "id": decision.id,
        "catalog": decision.catalog,
        "catalog_name": decision.catalog_name,
        "conversation": decision.conversation,
        "scene": decision.scene,
        "queue": decision.queue,
        "layer": decision.layer,
        "confidence": decision.confidence and round(decision.confidence, 4),
        "reason": decision.reason,
        "rule": decision.rule,
        "flags": decision.flags,
        "topology": decision.topology and decision.topology.name,
        "steps": list(map(_step_fields, steps)),
        "rerouted_from": decision.rerouted_from,
        "traceparent": decision.traceparent,
        "origin": origin_of(meta=decision.meta) if decision.meta else (),
    }


def _step_fields(state: StepRun) -> dict[str, Any]:
    fields = {name: getattr(state.step, name) for name in ("id", "scene", "after", "layer", "confidence", "reason")}
    return fields | {"queue": state.destination.queue}


def _text_fields(decision: Decision, redact: Redactor) -> dict[str, Any]:
    text = masked_text(decision, redact)
    limit = MAX_UNSURE_TEXT if decision.layer in ("fallback", "llm") else MAX_TEXT
    fields: dict[str, Any] = {"text": _shortened(text, limit)}
    if decision.read is not None:
        fields["text_digest"] = text_digest(decision.text)
    elif len(text) > limit:
        fields["text_digest"] = text_digest(text)
    if decision.detail:
        fields["detail"] = _shortened(redact(decision.detail), MAX_TEXT)
    if decision.meta:
        # Unlike orjson, pydantic keeps integers past 64 bits.
        meta = pydantic_core.to_json(decision.meta)
        if redact and len(meta) <= MAX_META:
            meta = pydantic_core.to_json(redact.json(decision.meta))
        if len(meta) <= MAX_META:
            fields["meta"] = orjson.Fragment(meta)
    return fields


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _compact_json(fields: dict[str, Any]) -> str:
    """Return the JSON of the fields that are not empty. A number is never empty."""
    filled = {name: value for name, value in fields.items() if value or value == 0}
    # Another package's layer may give its confidence as one of NumPy's floats.
    return orjson.dumps(filled, default=float).decode()
