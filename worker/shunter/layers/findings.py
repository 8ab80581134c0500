"""What the layers find out about a request on the way to its decision."""

from dataclasses import dataclass, field
from typing import Literal

from shunter.catalog.redaction import Redactor
from shunter.layers.context.conversation import Belief, Conversation
from shunter.messages import (
    Analysis,
    Candidate,
    Decision,
    EarlierTurn,
    LayerName,
    LlmAnswer,
    Question,
    Reason,
    Request,
    Step,
    Topology,
)
from shunter.reading.message import Message, whole_text

# The Celery tasks in which a worker runs slow layers: `analysis` for calls to other services, `topology` for search.
SlowWork = Literal["analysis", "topology"]


@dataclass(frozen=True, slots=True)
class ExactMatch:
    """The one scene that a rule chose, and that rule, such as `keyword 'C++'`. `by_meta` if it ignored the text."""

    scene: str
    rule: str
    by_meta: bool = False


@dataclass(frozen=True, slots=True)
class FuzzyMatch:
    """The fuzzy layer's ranking of the scenes, best first.

    `confidence` is the probability that the first candidate is right. Under a fixed gate it is None, and each
    candidate's own confidence is the similarity of its nearest example. `by_student` if a student stood in for the
    encoder.
    """

    candidates: tuple[Candidate, ...] = ()
    confidence: float | None = None
    by_student: bool = False


@dataclass(frozen=True, slots=True)
class KeywordScore:
    """The scene whose name and keywords fit an analysis best. `scene` is None on a tie or a score that is too low."""

    scene: str | None = None
    score: float = 0.0


@dataclass(frozen=True, slots=True)
class LlmChoice:
    """The LLM's answer. `scene` is one of the offered candidates, or None if the request fits none of them.

    `tied` is true if the LLM named several scenes. The keyword score then chose among them, if it could. `sure` is true
    if the LLM said that its answer is clearly right.
    """

    scene: str | None
    analysis: Analysis
    tied: bool = False
    sure: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    """Where a layer sends a request.

    Args:
        layer: The name of the layer that decides, or `fallback`.
        scene: A scene of the catalogue, or None for the fallback queue.
        confidence: The probability that `scene` is right, if the layer has one.
        reason: Why the request falls back.
        detail: The rule that matched, or more about the reason, for a person to read.
    """

    layer: LayerName | str
    scene: str | None = None
    confidence: float | None = None
    reason: Reason | None = None
    detail: str | None = None


_UNDECIDED = Verdict("fallback", reason="low_confidence")
_NO_MATCH, _NO_ANALYSIS, _NO_SCORE = FuzzyMatch(), Analysis(), KeywordScore()


@dataclass(slots=True)
class RequestState:
    """A request and what the layers have found so far. Each layer fills in its own fields.

    Args:
        request: The whole request, with its `meta`.
        text: The part of the request's text that layers match on.
        message: The request as the read layer divided it into subject, body and earlier messages.
        final: Whether the verdict must stand, as an automatic reply's must. No later layer then sees the request.
        excluded: The scenes that the request's `meta` rules out or that it declines, each with the reason. No layer may
            choose one.
        twins: For the scene that stands for a group of twins in the fuzzy layer, the twin that `meta` picks.
        rule: The rule on `meta` that chose the scene, or that ruled out the one which the text would have chosen.
        flags: The decision's `flags`.
        exact: The exact layer's match, if any.
        fuzzy: The fuzzy layer's ranking. It is empty if an earlier layer chose the scene.
        conversation: What is known of the request's conversation before this turn. Set from the context layer on.
        belief: What the conversation is about after this turn, as far as the context layer can tell.
        in_context: Whether `fuzzy` and `verdict` come from that belief, and not from this turn alone.
        held: Whether an agent holds the conversation. No later layer may then choose another scene.
        analysis: The keyword analysis, or the LLM's if it was asked.
        keyword: The keyword layer's best scene.
        llm: The LLM's answer, if it was asked.
        verdict: Where the request goes unless a later layer replaces it. It starts as a fallback.
        steps: The parts of a message that holds several requests. If there are any, they overrule `verdict`.
        declined: The clauses that were left out because they decline an action or were taken back.
        repo: The repository of a code request.
        topology: The topology of a code request.
        deferred_to: The task that must decide the request, if a slow layer was needed but not allowed to run.
        encoder_failed: Whether a layer needed the encoder and it failed. No later layer then sees the request.
        question: What to ask the user before the request falls back.
        earlier_turns: The request's earlier turns with their scenes, if its conversation was begun from them.
        fuzzy_alone: With `in_context`, what `fuzzy` was from this turn alone.
    """

    request: Request
    text: str
    flags: tuple[str, ...] = ()
    exact: ExactMatch | None = None
    fuzzy: FuzzyMatch = _NO_MATCH
    conversation: Conversation | None = None
    belief: Belief | None = None
    in_context: bool = False
    held: bool = False
    analysis: Analysis = _NO_ANALYSIS
    keyword: KeywordScore = _NO_SCORE
    verdict: Verdict = _UNDECIDED
    steps: tuple[Step, ...] = ()
    repo: str | None = None
    topology: Topology | None = None
    deferred_to: SlowWork | None = None
    message: Message | None = None
    final: bool = False
    excluded: dict[str, str] = field(default_factory=dict)
    twins: dict[str, str] = field(default_factory=dict)
    rule: str | None = None
    encoder_failed: bool = False
    declined: tuple[str, ...] = ()
    llm: LlmAnswer | None = None
    question: Question | None = None
    earlier_turns: tuple[EarlierTurn, ...] = ()
    fuzzy_alone: FuzzyMatch = _NO_MATCH

    def masked_text(self, redact: Redactor) -> str:
        """Return `text` with personal data masked, also data that only the rest of the request shows to be so."""
        if not redact or not self.text:
            return self.text
        return redact.excerpt(self.text, whole_text(self.request.text, self.request.subject))

    @property
    def waiting(self) -> Decision | None:
        """The decision of the turn before this one, if that waits for the answer to its question."""
        return self.conversation.waiting if self.conversation else None

    @property
    def is_settled(self) -> bool:
        """Whether the request is an example or a rule chose by its `meta`. It then goes whole, however it is worded."""
        return self.exact is not None and (self.exact.by_meta or self.exact.rule == "example")
