"""Which pieces of a message are requests of their own, and which are context for another."""

from dataclasses import dataclass, replace

from shunter.plans.layout import Piece
from shunter.plans.phrases import CONTINUES, FUNCTION_WORDS, REFERS, keys
from shunter.verdicts import Reading, Verdict

# "What should I do?" has no subject of its own. "Book me a dentist appointment" has.
MIN_SUBJECT_WORDS = 2
# An unsure piece that scores this much for its neighbour's scene goes on about the same request. It takes more where
# the writer announced a new one. Round values, checked on the val splits of clinc150, banking77 and mixsnips.
SAME_SUBJECT = 0.2
SAME_SUBJECT_IF_ANNOUNCED = 0.5


@dataclass(frozen=True, slots=True)
class Part:
    piece: Piece
    reading: Reading
    verdict: Verdict

    @property
    def scene(self) -> str | None:
        return self.verdict.scene

    @property
    def has_subject(self) -> bool:
        return len({*keys(self.piece.text)} - FUNCTION_WORDS - {""}) >= MIN_SUBJECT_WORDS

    def score_for(self, others: list["Part"]) -> float:
        scenes = {other.scene for other in others}
        return max((c.confidence for c in self.reading.match.candidates if c.scene in scenes), default=0)


def requests_in(parts: list[Part]) -> list[Part]:
    """One part for each request, with the context around it. Neighbours of one scene are one request."""
    requests: list[Part] = []
    context: Piece | None = None
    for at, part in enumerate(parts):
        piece = context.followed_by(part.piece) if context else part.piece
        stands, context = _stands(parts, at), None
        if stands and not (requests and requests[-1].scene == part.scene):
            requests.append(replace(part, piece=replace(piece, link=part.piece.link or piece.link)))
        elif requests and (stands or not _introduces(piece) or part is parts[-1]):
            requests[-1] = replace(requests[-1], piece=requests[-1].piece.followed_by(piece))
        else:
            context = piece
    return requests


def _introduces(context: Piece) -> bool:
    """Context belongs to the request before it, unless it starts a new subject."""
    return context.joint == "paragraph" or (context.joint == "sentence" and context.link is not None)


def _stands(parts: list[Part], at: int) -> bool:
    part, piece = parts[at], parts[at].piece
    if piece.joint == "item" and not piece.asks and _lists_details(parts, at):
        return False
    announced = piece.joint == "item" or any(other.piece.link for other in parts[at : at + 2])
    if part.scene:
        return announced or piece.asks or not CONTINUES.starts(keys(piece.text))
    return _is_another_request(part, parts[max(at - 1, 0) : at + 2], announced)


def _lists_details(parts: list[Part], at: int) -> bool:
    """Whether a list follows a request, as in "Please quote these lanes:", and not "A few things:"."""
    heading = next((part for part in reversed(parts[:at]) if part.piece.text.endswith(":")), None)
    if heading is None or not (heading.piece.asks and heading.has_subject):
        return False
    return bool(heading.scene) or heading.score_for(parts) >= SAME_SUBJECT


def _is_another_request(part: Part, neighbours: list[Part], announced: bool) -> bool:
    """Whether a piece that no scene owns is a request all the same."""
    piece, words = part.piece, keys(part.piece.text)
    if piece.text.endswith(":") or not part.has_subject:
        return False
    if announced:
        narrates = not piece.asks and (CONTINUES.starts(words) or not (piece.link or piece.joint == "item"))
        return not narrates and part.score_for(neighbours) < SAME_SUBJECT_IF_ANNOUNCED
    # A question after a statement, or one that points back, is a follow-up.
    beside_a_request = any(other.scene and other.piece.asks for other in neighbours)
    return piece.asks and beside_a_request and not REFERS.occurs(words) and part.score_for(neighbours) < SAME_SUBJECT
