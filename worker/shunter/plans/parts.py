"""Which pieces of a message are requests of their own, and which are context for another."""

from dataclasses import dataclass, replace

from shunter.plans.layout import Piece
from shunter.plans.phrases import COMMANDS, CONTINUES, REFERS, keys
from shunter.plans.whole import Whole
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
        return self.piece.subject_words >= MIN_SUBJECT_WORDS

    def score_for(self, others: list["Part"]) -> float:
        scenes = {other.scene for other in others}
        return max((c.confidence for c in self.reading.match.candidates if c.scene in scenes), default=0)


def may_hold_several(pieces: list[Piece], whole: Whole) -> bool:
    """Whether the wording leaves room for two requests. If not, no piece is embedded."""
    standing = [at for at in range(len(pieces)) if _may_stand(pieces, at, whole)]
    return sum(not whole.sure or pieces[at].asks or _is_announced(pieces, at) for at in standing) > 1


def requests_in(parts: list[Part], whole: Whole) -> list[Part]:
    """One part for each request, with the context around it. Neighbours of one scene are one request."""
    requests: list[Part] = []
    context: Piece | None = None
    for at, part in enumerate(parts):
        piece = context.followed_by(part.piece) if context else part.piece
        stands, context = _stands(parts, at, whole), None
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


def _stands(parts: list[Part], at: int, whole: Whole) -> bool:
    part, pieces = parts[at], [part.piece for part in parts]
    if not _may_stand(pieces, at, whole):
        return False
    if part.piece.joint == "item" and not part.piece.asks and _lists_details(parts, at):
        return False
    return bool(part.scene) or _is_another_request(
        part, parts[max(at - 1, 0) : at + 2], _is_announced(pieces, at), whole
    )


def _is_announced(pieces: list[Piece], at: int) -> bool:
    return pieces[at].joint == "item" or any(piece.link for piece in pieces[at : at + 2])


def _may_stand(pieces: list[Piece], at: int, whole: Whole) -> bool:
    """False for a follow-up ("how do I report it"), and for a statement in a message that reads as one scene."""
    piece, words = pieces[at], keys(pieces[at].text)
    if _is_announced(pieces, at):
        return True
    if not piece.asks:
        return not CONTINUES.starts(words) or (whole.divided and piece.subject_words >= MIN_SUBJECT_WORDS)
    follows_up = at > 0 and REFERS.occurs(words) and not COMMANDS.starts(words)
    return piece.subject_words >= (MIN_SUBJECT_WORDS if follows_up else 1)


def _lists_details(parts: list[Part], at: int) -> bool:
    """Whether a list follows a request, as in "Please quote these lanes:", and not "A few things:"."""
    heading = next((part for part in reversed(parts[:at]) if part.piece.text.endswith(":")), None)
    if heading is None or not (heading.piece.asks and heading.has_subject):
        return False
    return bool(heading.scene) or heading.score_for(parts) >= SAME_SUBJECT


def _is_another_request(part: Part, neighbours: list[Part], announced: bool, whole: Whole) -> bool:
    """Whether a piece that no scene owns is a request all the same."""
    piece, words = part.piece, keys(part.piece.text)
    if piece.text.endswith(":") or not part.has_subject:
        return False
    if announced:
        narrates = not piece.asks and (CONTINUES.starts(words) or not (piece.link or piece.joint == "item"))
        return not narrates and part.score_for(neighbours) < SAME_SUBJECT_IF_ANNOUNCED
    if any(other.scene and whole.agrees_with(other.reading.match) for other in neighbours):
        return False
    # A question after a statement, or one that points back, is a follow-up.
    beside_a_request = any(other.scene and other.piece.asks for other in neighbours)
    return piece.asks and beside_a_request and not REFERS.occurs(words) and part.score_for(neighbours) < SAME_SUBJECT
