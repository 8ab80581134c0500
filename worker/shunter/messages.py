"""What producers, workers and agents send each other. docs/reference/messages.md gives their form in Redis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from shunter.errors import InvalidMessage

T = TypeVar("T")

LayerName = Literal["exact", "fuzzy", "context", "keyword", "llm", "clarified", "composite", "fallback"]
# Why a request fell back. Messages also accept other strings, since a later release or a plugin may add some.
Reason = Literal[
    "low_confidence",
    "ambiguous",
    "declined",
    "auto_reply",
    "bounce",
    "rule",
    "held",
    "llm_none",
    "llm_invalid",
    "llm_unavailable",
    "encoder_unavailable",
    "deadline",
    "over_budget",
    "not_mine",
]
Intent = Literal["create", "modify", "query", "debug", "integrate"]
Complexity = Literal["simple", "medium", "complex"]
TopologyName = Literal["FASTPATH", "SUBAGENT", "MULTIAGENT", "DEEPRESEARCH"]
Priority = Literal["normal", "high"]
# `feedback` comes from `Client.feedback`, and the others from agents.
ResultStatus = Literal["done", "failed", "escalate", "progress", "rework", "not_mine", "feedback"]
Amount = Annotated[int, Field(ge=0, le=2**53)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]

DIMENSIONS = ("iterations", "calls", "tokens", "seconds", "retries", "handoffs")
# How many candidates a decision or a step lists.
CANDIDATES_SHOWN = 3
# The fields that an agent's message leaves out while they have these values. The first release had none of them.
UNSET_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("conversation", "subject", "priority", "budget", "read", "rule", "catalog_name", "mail")),
    **dict.fromkeys(("llm", "question", "clarification", "traceparent")),
    "rerouted_from": (),
    "declined": (),
    "earlier_turns": (),
    "wants_answer": False,
}


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True)
class Budget:
    """An amount in each of six dimensions: what a plan or step is granted, has spent or has left.

    Args:
        iterations: Turns of an agent's loop.
        calls: Calls to tools or models.
        tokens: Tokens of a model.
        seconds: Wall-clock time.
        retries: Further attempts after a failure.
        handoffs: Times that one step passes its work to another.
    """

    iterations: Amount = 0
    calls: Amount = 0
    tokens: Amount = 0
    seconds: Seconds = 0
    retries: Amount = 0
    handoffs: Amount = 0


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True)
class Limits:
    """The most that a request's plan may be granted. A dimension that is left out is not limited.

    Args:
        iterations: Turns of an agent's loop.
        calls: Calls to tools or models.
        tokens: Tokens of a model.
        seconds: Wall-clock time.
        retries: Further attempts after a failure.
        handoffs: Times that one step passes its work to another.
    """

    iterations: Amount | None = None
    calls: Amount | None = None
    tokens: Amount | None = None
    seconds: Seconds | None = None
    retries: Amount | None = None
    handoffs: Amount | None = None


@dataclass(frozen=True, slots=True)
class EarlierTurn:
    """A turn of a conversation that took place before Shunter saw the conversation.

    Args:
        text: What the user said.
        reply: What the user was answered.
        scene: The scene that answered, if that is known.
    """

    text: str
    reply: str | None = None
    scene: str | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """What a producer asks for.

    Args:
        id: The idempotency key. `Client` makes one up if it is empty.
        text: The request in natural language.
        repo: The repository that it is about: a name under the catalogue's `repos`.
        budget: Limits on its plan.
        meta: Any JSON. It is handed through to the agent.
        conversation: The id of the conversation that it is a turn of.
        subject: The subject of an e-mail, or the title of a ticket.
        priority: `high` lets it pass a backlog.
        topology: The topology to start with, instead of the one that Shunter would choose.
        max_topology: The largest topology that it may start with or escalate to.
        catalog: The name of the catalogue that decides it. Default: the one that was published without a name.
        wants_answer: Whether to keep the agent's reply for the producer. `Client.ask` sets it.
        earlier_turns: The conversation so far, oldest first. It is used only if Shunter remembers no turn of it.
        mail: The reference under which Redis keeps a large mail whole. `Client` and the gateway set it.
        traceparent: The W3C trace context of the span that sends it. `Client` sets it from the current span.
    """

    id: str
    text: str
    repo: str | None = None
    budget: Limits | None = None
    meta: Any = field(default_factory=dict)
    conversation: str | None = None
    subject: str | None = None
    priority: Priority | None = None
    topology: TopologyName | None = None
    max_topology: TopologyName | None = None
    catalog: str | None = None
    wants_answer: bool = False
    earlier_turns: tuple[EarlierTurn, ...] = ()
    mail: str | None = None
    traceparent: str | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    """A scene that the fuzzy layer considered.

    Args:
        scene: The scene's name.
        confidence: Its raw score. The decision's own `confidence` is the calibrated probability.
        nearest: The scene's example that is most like the request.
        similarity: The cosine similarity of that example to the request.
    """

    scene: str
    confidence: float
    nearest: str | None = None
    similarity: float | None = None


@dataclass(frozen=True, slots=True)
class LlmAnswer:
    """What the LLM said about a request, whether or not the request was routed by it.

    Args:
        scene: The scene that it picked, or None if it said that no scene owns the request.
        sure: Whether it said that it is sure.
        confidence: The probability that this answer is right, given the other layers' evidence too. It is None under a
            fixed gate.
    """

    scene: str | None
    sure: bool = False
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """What the user is asked when two scenes are close.

    Args:
        text: The question, in the catalogue's wording.
        scenes: The two scenes, in the order in which it names them.
        expires: When the request stops waiting for an answer, in seconds since the epoch.
    """

    text: str
    scenes: tuple[str, str]
    expires: float = field(compare=False)


@dataclass(frozen=True, slots=True)
class Clarification:
    """How the user chose the scene of a request.

    Args:
        id: The id of the turn that got the question. The decision has that turn's text, and the id of the answer.
        answer: What the user answered.
    """

    id: str
    answer: str


@dataclass(frozen=True, slots=True)
class Analysis:
    """What keyword analysis, or the LLM, found in a request.

    Args:
        intent: The kind of action that it asks for.
        entities: The things that it is about.
        domains: The business areas that it touches.
        complexity: `simple` for one domain at most, `medium` for two or three, and `complex` for more.
        keywords: Its known words, each with a weight from 0 to 1.
    """

    intent: Intent = "query"
    entities: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    complexity: Complexity = "simple"
    keywords: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ComplexityVector:
    """The shape of the code that a request was matched to.

    Args:
        d_dep: The length of the longest chain of dependencies among the files.
        n_f: The number of files.
        n_s: The number of symbols.
        h_t: The depth of the deepest file or symbol in the repository's tree.
        rho_x: The share of the dependencies that cross from one directory to another.
    """

    d_dep: int = 0
    n_f: int = 0
    n_s: int = 0
    h_t: int = 0
    rho_x: float = 0.0


@dataclass(frozen=True, slots=True)
class Topology:
    """How to organise agents for a code request.

    Args:
        name: The topology.
        confidence: The probability that it fits the size of the change.
        vector: The shape of the code that was matched.
        files: The files that the request most likely concerns, best first.
        why: The reason for the choice, for a person to read.
        groups: `files` divided into units of work, dependencies first. Every topology has them, for escalation.
        shape: `pipeline` if the groups depend on each other, and `swarm` if they can run at once.
        settled: Whether the request, the code graph or an agent says that `files` need the change. If not, they are
            search candidates.
        ceiling: The request's `max_topology`.
        commit: The git commit at which the repository was indexed.
    """

    name: TopologyName
    confidence: float
    vector: ComplexityVector
    files: tuple[str, ...]
    why: str
    groups: tuple[tuple[str, ...], ...] = ()
    shape: Literal["pipeline", "swarm"] = "swarm"
    settled: bool = False
    ceiling: TopologyName | None = None
    commit: str | None = None


@dataclass(frozen=True, slots=True)
class Contract:
    """What a step asks of an agent.

    Args:
        instructions: What to do.
        done_when: When the step counts as finished.
        budget: What the agent may spend.
        tools: The tools that it may use.
        model: The model that it should use, if the catalogue names one.
    """

    instructions: str
    done_when: str
    budget: Budget
    tools: tuple[str, ...] = ()
    model: str | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One unit of work in a plan.

    The fields from `confidence` on are set for the parts of a composite request, and say how each part was decided.

    Args:
        id: The step's name within its plan.
        scene: The scene whose agent does it, or None for the fallback queue.
        text: What the agent is asked.
        after: The ids of the steps that must finish first.
        contract: Its instructions and budget.
        needs: The kinds of artifact that each of those steps must hand over.
        files: The files that it concerns.
        confidence: The probability that `scene` is right.
        layer: The layer that chose `scene`.
        reason: Why the part fell back.
        candidates: The best scenes for the part.
        analysis: The part's analysis.
    """

    id: str
    scene: str | None
    text: str
    after: tuple[str, ...] = ()
    contract: Contract | None = None
    needs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    confidence: float | None = None
    layer: LayerName | str | None = None
    reason: Reason | str | None = None
    candidates: tuple[Candidate, ...] = ()
    analysis: Analysis | None = None


@dataclass(frozen=True, slots=True)
class Plan:
    """The steps of a request, verified to fit a budget.

    Args:
        budget: The most that all steps together can be granted.
        steps: The steps. Each comes after those that it depends on.
    """

    budget: Budget
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Artifact:
    """Something that one step hands to the next.

    Args:
        kind: What it is, such as `patch`.
        content: Its text.
        sha256: The hex digest of `content` in UTF-8.
    """

    kind: str
    content: str
    sha256: str


@dataclass(frozen=True, slots=True)
class Assignment:
    """The step of a plan that one message asks an agent to do.

    Args:
        id: The step's id.
        attempt: Which attempt this is, from 1.
        contract: The instructions, and the budget of this attempt.
        artifacts: What the steps directly before it handed over.
        files: The files that it concerns.
        reports: Whether the supervisor awaits a result.
        sent: When this attempt was put on the queue, in seconds since the epoch.
        timeout: The seconds that its agent may go without a progress report or a result.
        ancestors: The artifacts of every step that it depends on, directly or not, by step id and earliest first.
            A large one has an empty `content` here; `Job.ancestors` fills it in.
        rework: Why a review sent the step back, if one did.
        rejected: What the step had attached when it was sent back. A large one has an empty `content`.
    """

    id: str
    attempt: int
    contract: Contract
    artifacts: tuple[Artifact, ...] = ()
    files: tuple[str, ...] = ()
    reports: bool = False
    sent: float | None = None
    timeout: float | None = None
    ancestors: dict[str, tuple[Artifact, ...]] = field(default_factory=dict)
    rework: str | None = None
    rejected: tuple[Artifact, ...] = ()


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


@dataclass(frozen=True, slots=True)
class Answer:
    """What the agents answered to a request.

    Args:
        text: The reply. The replies to the steps of a plan are joined in order, with a blank line between them.
            It is empty if the agent finished its work without a reply.
        decision: The request's decision. If the request was rerouted, this is the latest.
    """

    text: str
    decision: Decision


@dataclass(frozen=True, slots=True)
class Restart:
    """Tells the reader of a stream to discard the pieces so far, because another attempt at the answer follows."""

    def __str__(self) -> str:
        return "\n[The answer starts again.]\n"


@dataclass(frozen=True, slots=True)
class Result:
    """An agent's answer to one delivery.

    Args:
        delivery_id: Copied from the decision.
        status: How the attempt ended, or `progress` if it is still going.
        usage: What this attempt has spent in all.
        artifacts: What it hands to later steps.
        detail: Why it failed, escalated or sends steps back, or a note on its progress.
        files: The files that the agent changed or, when it escalates, those that it found to need the change.
        lines: How many lines it added and removed.
        steps: For `rework`, the ids of the steps to send back.
        scene: For `not_mine`, the right scene if it is known, or `none` if no scene is right.
        decision: For `not_mine` outside a plan, the message itself, in case the worker no longer keeps it.
    """

    delivery_id: str
    status: ResultStatus
    usage: Budget = field(default_factory=Budget)
    artifacts: tuple[Artifact, ...] = ()
    detail: str | None = None
    files: tuple[str, ...] = ()
    lines: Amount | None = None
    steps: tuple[str, ...] = ()
    scene: str | None = None
    decision: Decision | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """The change that a code request led to. `lines` counts those added and removed, and is None if not reported."""

    id: str
    repo: str
    text: str
    files: tuple[str, ...]
    lines: Amount | None = None
    v: Literal[1] = 1


adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object) -> bytes:
    """Serialise any dataclass. Unlike orjson, pydantic keeps integers past 64 bits, which `meta` may hold."""
    return adapter(type(value)).dump_json(value)


def agent_json(decision: Decision) -> str:
    """Serialise a decision for its agent. It may wait in Redis for long, so `UNSET_FIELDS` are left out."""
    unset = {name for name, value in UNSET_FIELDS.items() if getattr(decision, name) == value}
    return adapter(Decision).dump_json(decision, exclude=unset).decode()


def from_json(kind: type[T], data: bytes | str, what: str = "message") -> T:
    """Parse and validate JSON as `kind`. Raises InvalidMessage, naming the bad field as part of `what`."""
    try:
        value: T = adapter(kind).validate_json(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join([what, *map(str, first["loc"])])
        raise InvalidMessage(f"{place}: {first['msg']}") from None
    return value
