"""Messages that hold several requests: from their pieces to ordered steps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from shunter.messages import Step
from shunter.plans.clauses import may_divide, pieces
from shunter.plans.layout import Piece
from shunter.plans.parts import Part, requests_in
from shunter.verdicts import Reading, Verdict

Read = Callable[[Sequence[str]], list[Reading]]
Judge = Callable[[Reading], Verdict]

# A message with more requests than this stays whole.
MAX_STEPS = 12


def split_requests(
    readings: Sequence[Reading], read: Read, judge: Judge, texts: Sequence[str]
) -> list[tuple[Step, ...] | None]:
    """For each of `texts`, whose `readings` are given, its steps if it is composite."""
    cut = [_pieces(text, reading, judge) for text, reading in zip(texts, readings, strict=True)]
    messages = _judged(cut, read, judge)
    messages = _judged([_glued(parts) for parts in messages], read, judge)
    return [_steps(_ordered(requests_in(parts))) if parts else None for parts in messages]


def _pieces(text: str, whole: Reading, judge: Judge) -> list[Piece]:
    if not may_divide(text) or (whole.hit and whole.hit.rule == "example"):
        return []
    # Where the whole reads as one sure request, only wording that starts another is worth an embedding.
    return pieces(text, loose=judge(whole).layer != "fuzzy")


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
