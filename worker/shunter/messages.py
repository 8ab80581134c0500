"""What producers, workers and agents send each other. docs/reference/messages.md describes each field."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from shunter.errors import InvalidMessage

T = TypeVar("T")

LayerName = Literal["exact", "fuzzy", "keyword", "llm", "composite", "fallback"]
# Its released name.
Layer = LayerName
# Why a request fell back. Messages also accept other strings, since a later release or a plugin may add some.
Reason = Literal["low_confidence", "ambiguous", "llm_none", "llm_invalid", "llm_unavailable", "deadline", "over_budget"]
Intent = Literal["create", "modify", "query", "debug", "integrate"]
Complexity = Literal["simple", "medium", "complex"]
TopologyName = Literal["FASTPATH", "SUBAGENT", "MULTIAGENT", "DEEPRESEARCH"]
Amount = Annotated[int, Field(ge=0, le=2**53)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]

DIMENSIONS = ("iterations", "calls", "tokens", "seconds", "retries", "handoffs")
# How many candidates a decision or a step lists.
CANDIDATES_SHOWN = 3


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True)
class Budget:
    """An amount in each of the six dimensions: granted, spent or left."""

    iterations: Amount = 0
    calls: Amount = 0
    tokens: Amount = 0
    seconds: Seconds = 0
    retries: Amount = 0
    handoffs: Amount = 0


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True)
class Limits:
    """The `budget` of a request. A dimension that is left out is not limited."""

    iterations: Amount | None = None
    calls: Amount | None = None
    tokens: Amount | None = None
    seconds: Seconds | None = None
    retries: Amount | None = None
    handoffs: Amount | None = None


@dataclass(frozen=True, slots=True)
class Request:
    id: str
    text: str
    repo: str | None = None
    budget: Limits | None = None
    meta: Any = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A scene that was considered, with its raw score and the example closest to the request."""

    scene: str
    confidence: float
    nearest: str | None = None
    similarity: float | None = None


@dataclass(frozen=True, slots=True)
class Analysis:
    intent: Intent = "query"
    entities: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    complexity: Complexity = "simple"
    keywords: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ComplexityVector:
    d_dep: int = 0
    n_f: int = 0
    n_s: int = 0
    h_t: int = 0
    rho_x: float = 0.0


@dataclass(frozen=True, slots=True)
class Topology:
    """How to organise agents for a code request.

    `groups` divides `files` into units of work, dependencies first. It is filled for every topology, so that a plan
    can be made again one topology up. `shape` says whether the groups depend on each other.
    """

    name: TopologyName
    confidence: float
    vector: ComplexityVector
    files: tuple[str, ...]
    why: str
    groups: tuple[tuple[str, ...], ...] = ()
    shape: Literal["pipeline", "swarm"] = "swarm"


@dataclass(frozen=True, slots=True)
class Contract:
    instructions: str
    done_when: str
    budget: Budget
    tools: tuple[str, ...] = ()
    model: str | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One unit of a plan. A null `scene` means the fallback queue. `needs` lists the kinds of artifact it requires.

    The fields from `confidence` on are set for the parts of a composite request, and say how each part was decided.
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
    budget: Budget
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Artifact:
    kind: str
    content: str
    sha256: str


@dataclass(frozen=True, slots=True)
class Assignment:
    """The step of a plan that one message asks an agent to do. `reports` says whether a result is awaited."""

    id: str
    attempt: int
    contract: Contract
    artifacts: tuple[Artifact, ...] = ()
    files: tuple[str, ...] = ()
    reports: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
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


@dataclass(frozen=True, slots=True)
class Result:
    """An agent's answer to one delivery."""

    delivery_id: str
    status: Literal["done", "failed", "escalate"]
    usage: Budget = field(default_factory=Budget)
    artifacts: tuple[Artifact, ...] = ()
    detail: str | None = None


adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object) -> bytes:
    """Serialise any dataclass. Unlike orjson, pydantic keeps integers past 64 bits, which `meta` may hold."""
    return adapter(type(value)).dump_json(value)


def from_json(kind: type[T], data: bytes | str, what: str = "message") -> T:
    try:
        value: T = adapter(kind).validate_json(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join([what, *map(str, first["loc"])])
        raise InvalidMessage(f"{place}: {first['msg']}") from None
    return value
