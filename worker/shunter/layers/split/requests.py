"""Decides which pieces of a message are requests of their own, and which are details of another request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shunter.layers.findings import FuzzyMatch, RequestState, Verdict
from shunter.layers.split.phrases import BACK_REFERENCES, COMMANDS, CONTINUATIONS, normalized_words
from shunter.layers.split.sentences import Piece

# A routed message whose second-best scene has this confidence may hold two requests. On the val splits of clinc150 and
# mixsnips, about three quarters of joined messages reach it, and a fifth of the single ones that have several clauses.
SURE_RUNNER_UP = 0.02
# From this confidence of the second-best scene, even a statement may be a request. Chosen on mixsnips train.
MIXED_RUNNER_UP = 0.05
# An unrelated request lowers the odds of a message's scene, and a detail does not. On clinc150 train and val, the odds
# keep this share for 60% of the details that would otherwise be steps, and for 5% of unrelated requests.
MIN_ODDS_RATIO = 0.5


@dataclass(frozen=True, slots=True)
class WholeMessage:
    """How a message was routed before it was cut into pieces."""

    match: FuzzyMatch
    verdict: Verdict

    @property
    def is_mixed(self) -> bool:
        """Whether the message got no scene, or its second-best scene scores at least `MIXED_RUNNER_UP`."""
        runners_up = self.match.candidates[1:2]
        return self.verdict.scene is None or any(other.confidence >= MIXED_RUNNER_UP for other in runners_up)

    @property
    def is_sure(self) -> bool:
        """Whether the message was routed by its ranking, and its second-best scene scores under `SURE_RUNNER_UP`."""
        runners_up = self.match.candidates[1:2]
        return self.verdict.layer in ("fuzzy", "context") and all(
            other.confidence < SURE_RUNNER_UP for other in runners_up
        )

    def agrees_with(self, part: FuzzyMatch) -> bool:
        """Return whether the whole message has the same best scene as a part, and nearly as much confidence."""
        whole = self.match
        if not (whole.confidence and part.confidence) or whole.candidates[0].scene != part.candidates[0].scene:
            return False
        return whole.confidence * (1 - part.confidence) >= MIN_ODDS_RATIO * part.confidence * (1 - whole.confidence)


# The fewest words, other than function words, that make a subject.
# "What should I do?" has no subject of its own. "Book me a dentist appointment" has.
MIN_SUBJECT_WORDS = 2
# An unsure piece with this confidence for its neighbour's scene is a detail of that request. It needs more where the
# writer announced a new request. Round values, checked on the val splits of clinc150, banking77 and mixsnips.
SAME_SUBJECT = 0.2
SAME_SUBJECT_IF_ANNOUNCED = 0.5
_PAST_TENSE = re.compile(
    r"(?:(?:first|and|then),? )*(?:i|we) (?:\w+[^e]ed|got|went|made|took|sent|paid|bought|saw|did|had)\b", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Part:
    """A piece of a message, and how it was routed on its own."""

    piece: Piece
    state: RequestState

    @property
    def scene(self) -> str | None:
        return self.state.verdict.scene

    @property
    def has_subject(self) -> bool:
        return self.piece.subject_words >= MIN_SUBJECT_WORDS

    def score_for(self, others: list["Part"]) -> float:
        """Return the highest confidence that this part has for any scene that `others` were routed to."""
        scenes = {other.scene for other in others}
        return max((c.confidence for c in self.state.fuzzy.candidates if c.scene in scenes), default=0)


def may_hold_several(pieces: list[Piece], whole: WholeMessage) -> bool:
    """Return whether at least two pieces are worded like separate requests. If not, no piece needs embedding."""
    possible = [at for at in range(len(pieces)) if _may_be_own_request(pieces, at, whole)]
    return sum(not whole.is_sure or pieces[at].is_request_form or _is_announced(pieces, at) for at in possible) > 1


def requests_in(parts: list[Part], whole: WholeMessage) -> list[Part]:
    """Return one part for each request of a short message, joined with its details."""
    return join_details(parts, [_is_own_request(parts, at, whole) for at in range(len(parts))])


def join_details(parts: Sequence[Part], are_requests: Sequence[bool]) -> list[Part]:
    """Return the parts that are requests, each joined with its details. Neighbours with one scene are one request."""
    requests: list[Part] = []
    context: Piece | None = None
    for part, is_request in zip(parts, are_requests, strict=True):
        piece = context.followed_by(part.piece) if context else part.piece
        context = None
        if is_request and not (requests and requests[-1].scene == part.scene):
            requests.append(replace(part, piece=replace(piece, link=part.piece.link or piece.link)))
        elif requests and (is_request or not _starts_new_subject(piece) or part is parts[-1]):
            requests[-1] = replace(requests[-1], piece=requests[-1].piece.followed_by(piece))
        else:
            context = piece
    return requests


def _starts_new_subject(context: Piece) -> bool:
    """Return whether a detail belongs to the request after it, instead of the one before it."""
    return context.boundary == "paragraph" or (context.boundary == "sentence" and context.link is not None)


def _is_own_request(parts: list[Part], at: int, whole: WholeMessage) -> bool:
    """Return whether the part at index `at` is a request of its own."""
    part, pieces = parts[at], [part.piece for part in parts]
    if not _may_be_own_request(pieces, at, whole):
        return False
    if part.piece.boundary == "item" and not part.piece.is_request_form and _lists_details(parts, at):
        return False
    return bool(part.scene) or _is_another_request(
        part, parts[max(at - 1, 0) : at + 2], _is_announced(pieces, at), whole
    )


def _is_announced(pieces: list[Piece], at: int) -> bool:
    """Return whether a piece is a list item, or has a link such as "also" before or after it."""
    return pieces[at].boundary == "item" or any(piece.link for piece in pieces[at : at + 2])


def _may_be_own_request(pieces: list[Piece], at: int, whole: WholeMessage) -> bool:
    """Return whether the wording of a piece allows it to be a request of its own.

    A follow-up such as "how do I report it" is not one. Neither is a narrative statement, unless the whole message
    seems to mix scenes.
    """
    piece, words = pieces[at], normalized_words(pieces[at].text)
    if any(other.link == "then" for other in pieces[at : at + 2]) and _tells_the_past(piece):
        return False
    if _is_announced(pieces, at):
        return True
    if not piece.is_request_form:
        return not CONTINUATIONS.starts(words) or (whole.is_mixed and piece.subject_words >= MIN_SUBJECT_WORDS)
    follows_up = at > 0 and BACK_REFERENCES.occurs(words) and not COMMANDS.starts(words)
    return piece.subject_words >= (MIN_SUBJECT_WORDS if follows_up else 1)


def _tells_the_past(piece: Piece) -> bool:
    """Return whether a piece says what the sender did, as "then I changed my PIN" does."""
    return not piece.is_request_form and _PAST_TENSE.match(piece.text) is not None


def _lists_details(parts: list[Part], at: int) -> bool:
    """Return whether a list item is a detail of the heading above it.

    It is under "Please quote these lanes:", and it is not under "A few things:".
    """
    heading = next((part for part in reversed(parts[:at]) if part.piece.text.endswith(":")), None)
    if heading is None or not (heading.piece.is_request_form and heading.has_subject):
        return False
    return bool(heading.scene) or heading.score_for(parts) >= SAME_SUBJECT


def _is_another_request(part: Part, neighbours: list[Part], announced: bool, whole: WholeMessage) -> bool:
    """Return whether a piece that got no scene is still a separate request, which the fallback queue must get."""
    piece, words = part.piece, normalized_words(part.piece.text)
    if piece.text.endswith(":") or not part.has_subject:
        return False
    if announced:
        is_narrative = not piece.is_request_form and (
            CONTINUATIONS.starts(words) or not (piece.link or piece.boundary == "item")
        )
        return not is_narrative and part.score_for(neighbours) < SAME_SUBJECT_IF_ANNOUNCED
    if any(other.scene and whole.agrees_with(other.state.fuzzy) for other in neighbours):
        return False
    # A question after a statement, or one that points back, is a follow-up.
    beside_a_request = any(other.scene and other.piece.is_request_form for other in neighbours)
    return (
        piece.is_request_form
        and beside_a_request
        and not BACK_REFERENCES.occurs(words)
        and part.score_for(neighbours) < SAME_SUBJECT
    )
