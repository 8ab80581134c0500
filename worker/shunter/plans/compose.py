"""Messages that hold several requests: from their pieces to ordered steps."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from shunter.messages import Step
from shunter.plans.clauses import may_divide, pieces
from shunter.plans.layout import Piece
from shunter.plans.parts import Part, may_hold_several, requests_in
from shunter.plans.whole import Whole
from shunter.verdicts import Reading, Verdict

Read = Callable[[Sequence[str]], list[Reading]]
Judge = Callable[[Reading], Verdict]

# A message with more requests than this stays whole.
MAX_STEPS = 12


def split_requests(
    readings: Sequence[Reading], read: Read, judge: Judge, texts: Sequence[str]
) -> list[tuple[Step, ...] | None]:
    """For each of `texts`, whose `readings` are given, its steps if it is composite."""
    cut = {row: pieces(text) for row, text in enumerate(texts) if may_divide(text) and not _is_example(readings[row])}
    wholes = {row: Whole(readings[row], judge(readings[row])) for row, found in cut.items() if len(found) > 1}
    messages = _judged({row: cut[row] for row in wholes if may_hold_several(cut[row], wholes[row])}, read, judge)
    messages = _judged({row: _glued(parts) for row, parts in messages.items()}, read, judge)
    steps = {row: _steps(_ordered(requests_in(parts, wholes[row]))) for row, parts in messages.items()}
    return list(map(steps.get, range(len(texts))))


def _is_example(reading: Reading) -> bool:
    return reading.hit is not None and reading.hit.rule == "example"


def _judged(messages: dict[int, list[Piece]], read: Read, judge: Judge) -> dict[int, list[Part]]:
    messages = {row: found for row, found in messages.items() if len(found) > 1}
    texts = list(dict.fromkeys(piece.text for found in messages.values() for piece in found))
    readings = dict(zip(texts, read(texts), strict=True)) if texts else {}
    return {
        row: [Part(piece, readings[piece.text], judge(readings[piece.text])) for piece in found]
        for row, found in messages.items()
    }


def _glued(parts: list[Part]) -> list[Piece]:
    """Undo the loose cuts that the readings do not bear out."""
    glued, scene = [parts[0].piece], parts[0].scene
    for part in parts[1:]:
        if part.piece.joint != "loose" or (scene and part.scene and scene != part.scene):
            glued.append(part.piece)
            scene = part.scene
        else:
            glued[-1] = glued[-1].followed_by(part.piece)
            scene = scene or part.scene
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
