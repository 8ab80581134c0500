"""What the layers found, as a decision or a step reports it."""

from dataclasses import dataclass, field
from typing import Literal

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
# How many candidates a decision or a step lists.
CANDIDATES_SHOWN = 3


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
