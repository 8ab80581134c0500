"""What the layers hand each other on the way to a decision."""

from dataclasses import dataclass

from shunter.messages import Analysis, Candidate, Layer


@dataclass(frozen=True, slots=True)
class Hit:
    """The one scene that the exact layer found, and the rule that found it, such as `keyword 'C++'`."""

    scene: str
    rule: str


@dataclass(frozen=True, slots=True)
class Match:
    """The fuzzy layer's ranking, best first.

    `confidence` is the probability that the first candidate is right. Under a fixed gate it is None, and each
    candidate's own confidence is the similarity of its nearest example.
    """

    candidates: tuple[Candidate, ...] = ()
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Owner:
    """The best scene score of an analysis. `scene` is None on a tie or a score too low to own the request."""

    scene: str | None = None
    score: float = 0.0


@dataclass(frozen=True, slots=True)
class Reading:
    """All that the cheap layers found in one text, before any gate. After an exact hit, `match` is empty."""

    text: str
    truncated: bool
    hit: Hit | None
    match: Match
    analysis: Analysis
    owner: Owner


@dataclass(frozen=True, slots=True)
class Opinion:
    """The LLM's answer. `scene` is one of the offered candidates, or None if none of them owns the request.

    `tied` says that it named several, and the scene score chose among them or could not.
    """

    scene: str | None
    analysis: Analysis
    tied: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the gate makes of a reading: a scene and its layer, or `fallback` with a reason."""

    layer: Layer
    scene: str | None = None
    confidence: float | None = None
    reason: str | None = None
    detail: str | None = None
