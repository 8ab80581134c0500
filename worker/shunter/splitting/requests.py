"""Which pieces of a message are requests of their own, and which are context for another."""

from dataclasses import dataclass, replace

from shunter.layers.findings import FuzzyMatch, RequestState, Verdict
from shunter.splitting.phrases import COMMANDS, CONTINUES, REFERS, keys
from shunter.splitting.sentences import Piece

# A sure reading whose runner-up has this share may be of two requests. On the val splits of clinc150 and mixsnips,
# about three quarters of joined messages reach it, and a fifth of the single ones that have several clauses.
TORN = 0.02
# From this share on, even a statement may be the second request. Chosen on joined rows of mixsnips train.
DIVIDED = 0.05
# An unrelated request lowers the odds of a message's scene, and a detail does not. On clinc150 train and val, the odds
# keep this share for 60% of the details that would otherwise be steps, and for 5% of unrelated requests.
KEPT_ODDS = 0.5


@dataclass(frozen=True, slots=True)
class WholeMessage:
    match: FuzzyMatch
    verdict: Verdict

    @property
    def divided(self) -> bool:
        """Whether no scene owns it, or a second one claims a good share of it."""
        runners_up = self.match.candidates[1:2]
        return self.verdict.scene is None or any(other.confidence >= DIVIDED for other in runners_up)

    @property
    def sure(self) -> bool:
        """Whether it reads as one scene, with no sign of another."""
        runners_up = self.match.candidates[1:2]
        return self.verdict.layer == "fuzzy" and all(other.confidence < TORN for other in runners_up)

    def agrees_with(self, part: FuzzyMatch) -> bool:
        """Whether it is about as sure of a part's scene as that part is alone."""
        whole = self.match
        if not (whole.confidence and part.confidence) or whole.candidates[0].scene != part.candidates[0].scene:
            return False
        return whole.confidence * (1 - part.confidence) >= KEPT_ODDS * part.confidence * (1 - whole.confidence)


# "What should I do?" has no subject of its own. "Book me a dentist appointment" has.
MIN_SUBJECT_WORDS = 2
# An unsure piece that scores this much for its neighbour's scene goes on about the same request. It takes more where
# the writer announced a new one. Round values, checked on the val splits of clinc150, banking77 and mixsnips.
SAME_SUBJECT = 0.2
SAME_SUBJECT_IF_ANNOUNCED = 0.5


@dataclass(frozen=True, slots=True)
class Part:
    piece: Piece
    state: RequestState

    @property
    def scene(self) -> str | None:
        return self.state.verdict.scene

    @property
    def has_subject(self) -> bool:
        return self.piece.subject_words >= MIN_SUBJECT_WORDS

    def score_for(self, others: list["Part"]) -> float:
        scenes = {other.scene for other in others}
        return max((c.confidence for c in self.state.fuzzy.candidates if c.scene in scenes), default=0)


def may_hold_several(pieces: list[Piece], whole: WholeMessage) -> bool:
    """Whether the wording leaves room for two requests. If not, no piece is embedded."""
    standing = [at for at in range(len(pieces)) if _may_stand(pieces, at, whole)]
    return sum(not whole.sure or pieces[at].asks or _is_announced(pieces, at) for at in standing) > 1


def requests_in(parts: list[Part], whole: WholeMessage) -> list[Part]:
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


def _stands(parts: list[Part], at: int, whole: WholeMessage) -> bool:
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


def _may_stand(pieces: list[Piece], at: int, whole: WholeMessage) -> bool:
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


def _is_another_request(part: Part, neighbours: list[Part], announced: bool, whole: WholeMessage) -> bool:
    """Whether a piece that no scene owns is a request all the same."""
    piece, words = part.piece, keys(part.piece.text)
    if piece.text.endswith(":") or not part.has_subject:
        return False
    if announced:
        narrates = not piece.asks and (CONTINUES.starts(words) or not (piece.link or piece.joint == "item"))
        return not narrates and part.score_for(neighbours) < SAME_SUBJECT_IF_ANNOUNCED
    if any(other.scene and whole.agrees_with(other.state.fuzzy) for other in neighbours):
        return False
    # A question after a statement, or one that points back, is a follow-up.
    beside_a_request = any(other.scene and other.piece.asks for other in neighbours)
    return piece.asks and beside_a_request and not REFERS.occurs(words) and part.score_for(neighbours) < SAME_SUBJECT
