"""Messages that hold several requests: which pieces are steps, and in what order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from shunter.messages import Step
from shunter.plans.clauses import pieces
from shunter.plans.layout import Piece
from shunter.plans.phrases import Phrases, keys
from shunter.verdicts import Reading, Verdict

Read = Callable[[Sequence[str]], list[Reading]]
Judge = Callable[[Reading], Verdict]

# A message with more requests than this stays whole.
MAX_STEPS = 12
# "What should I do?" has no subject of its own. "Book me a dentist appointment" has.
MIN_SUBJECT_WORDS = 2

_FUNCTION_WORDS = Phrases("plain", "also", "then", "opens", "closes", "continues", "conditions", "fillers").words


@dataclass(frozen=True, slots=True)
class Part:
    piece: Piece
    reading: Reading
    verdict: Verdict

    @property
    def scene(self) -> str | None:
        return self.verdict.scene

    def leans_to(self, scene: str | None) -> bool:
        return any(best.scene == scene for best in self.reading.match.candidates[:1])

    def followed_by(self, piece: Piece) -> "Part":
        return replace(self, piece=self.piece.followed_by(piece))


def split_requests(
    readings: Sequence[Reading], read: Read, judge: Judge, texts: Sequence[str] = ()
) -> list[tuple[Step, ...] | None]:
    """For each of `texts`, whose `readings` are given, its steps if it is composite."""
    texts = texts or [reading.text for reading in readings]
    cut = [[] if _is_example(reading) else pieces(text) for text, reading in zip(texts, readings, strict=True)]
    messages = _judged(cut, read, judge)
    messages = _judged([_glued(parts) for parts in messages], read, judge)
    return [_steps(_ordered(_requests(parts))) if parts else None for parts in messages]


def _is_example(reading: Reading) -> bool:
    return reading.hit is not None and reading.hit.rule == "example"


def _judged(messages: list[list[Piece]], read: Read, judge: Judge) -> list[list[Part]]:
    messages = [found if len(found) > 1 else [] for found in messages]
    texts = list(dict.fromkeys(piece.text for found in messages for piece in found))
    readings = dict(zip(texts, read(texts), strict=True)) if texts else {}
    return [[Part(piece, readings[piece.text], judge(readings[piece.text])) for piece in found] for found in messages]


def _glued(parts: list[Part]) -> list[Piece]:
    """Undo the loose cuts that the readings do not bear out."""
    glued = [part.piece for part in parts[:1]]
    for left, right in pairwise(parts):
        distinct = left.scene and right.scene and left.scene != right.scene
        if right.piece.joint == "loose" and not distinct:
            glued[-1] = glued[-1].followed_by(right.piece)
        else:
            glued.append(right.piece)
    return glued


def _requests(parts: list[Part]) -> list[Part]:
    """One part for each request, with the context around it. Neighbours of one scene are one request."""
    requests: list[Part] = []
    context: Piece | None = None
    for at, part in enumerate(parts):
        piece = context.followed_by(part.piece) if context else part.piece
        stands, context = _stands(parts, at), None
        if stands and not (requests and requests[-1].scene == part.scene):
            requests.append(replace(part, piece=replace(piece, link=part.piece.link or piece.link)))
        elif requests and (stands or not _introduces(piece) or part is parts[-1]):
            requests[-1] = requests[-1].followed_by(piece)
        else:
            context = piece
    return requests


def _introduces(context: Piece) -> bool:
    """Context belongs to the request before it, unless it starts a new subject."""
    return context.joint in ("paragraph", "item") or context.link is not None


def _stands(parts: list[Part], at: int) -> bool:
    part, piece = parts[at], parts[at].piece
    after = parts[at + 1].piece if at + 1 < len(parts) else None
    announced = piece.link or piece.joint == "item" or (after and after.link)
    if part.scene:
        return bool(announced) or not piece.continues
    if not (piece.asks or announced) or any(part.leans_to(other.scene) for other in parts[max(at - 1, 0) : at + 2]):
        return False
    return sum(word not in _FUNCTION_WORDS for word in keys(piece.text) if word) >= MIN_SUBJECT_WORDS


def _ordered(requests: list[Part]) -> list[Part]:
    """Turn "B, but first A" into "A, then B"."""
    ordered: list[Part] = []
    for part in requests:
        if ordered and part.piece.link == "first":
            later = ordered.pop()
            ordered.append(replace(part, piece=replace(part.piece, link=later.piece.link)))
            ordered.append(replace(later, piece=replace(later.piece, link="then")))
        else:
            ordered.append(part)
    return ordered


def _steps(requests: list[Part]) -> tuple[Step, ...] | None:
    if not 2 <= len(requests) <= MAX_STEPS:
        return None
    steps: list[Step] = []
    for number, part in enumerate(requests, 1):
        awaited = {name for step in steps for name in step.after}
        after = tuple(step.id for step in steps if step.id not in awaited) if part.piece.link == "then" else ()
        step = Step(
            id=f"part-{number}",
            scene=part.scene,
            text=part.piece.text.rstrip(" ,،;؛"),
            after=after,
            confidence=part.verdict.confidence,
            layer=part.verdict.layer,
            reason=part.verdict.reason,
            candidates=part.reading.match.candidates[:3],
            analysis=part.reading.analysis,
        )
        steps.append(step)
    return tuple(steps)
