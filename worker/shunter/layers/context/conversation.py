"""What is remembered of a conversation between its turns. Its size is bounded, however long the conversation is."""

import re
from dataclasses import dataclass, field, replace

from shunter.catalog.redaction import Redactor
from shunter.errors import InvalidMessage
from shunter.messages import Decision
from shunter.origin import Origin

# How many turns are kept for the LLM and for reviewers, and how much of each text.
TURNS_KEPT = 6
CHARACTERS_KEPT = 500
# The belief in a scene that a rule, the LLM or an agent chose.
CHOSEN = 0.98
MAX_ID_BYTES = 256
# How long a hold lasts by default, and at most.
HOLD_SECONDS, MAX_HOLD_SECONDS = 300, 24 * 3600
_AT_THE_CUT = re.compile(r"(?:[\d ().+-]{1,30}|\S{1,64})?…(?:[\d ().-]{1,30}\b|\S{1,64})?")


@dataclass(frozen=True, slots=True)
class Turn:
    """An earlier turn of a conversation.

    Args:
        text: What the user said, cut to 500 characters.
        scene: The scene that it was routed to, or None.
        reply: What the agent answered, if it recorded that, cut to 500 characters.
        origin: Hashes by which `shunter forget` finds the request.
        asked: Whether it got a question about two scenes.
    """

    text: str
    scene: str | None = None
    reply: str | None = None
    origin: Origin = field(default=(), compare=False)
    asked: bool = False

    def masked(self, redact: Redactor) -> "Turn":
        """Return the turn with personal data masked, and without the word or number that a cut went through."""

        def mask(text: str) -> str:
            return redact(_AT_THE_CUT.sub(" … ", text) if len(text) == CHARACTERS_KEPT else text)

        return replace(self, text=mask(self.text), reply=self.reply and mask(self.reply)) if redact else self


@dataclass(frozen=True, slots=True)
class Belief:
    """What a conversation is about. Scenes are named, so it stays valid when the catalogue changes.

    Args:
        current: The probability that each scene is the topic now. What is left of 1 is for "no topic".
        earlier: The highest probability that each scene has had, fading with every turn.
    """

    current: dict[str, float] = field(default_factory=dict)
    earlier: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Conversation:
    """A conversation as it stands before its next turn.

    Args:
        belief: What it is about.
        turns: Its last turns, oldest first.
        held_by: The scene whose agent holds it, "" if the fallback queue's agent does, or None if it is not held.
        v: The version of the stored format.
        waiting: The decision of the last turn, if that got a question and still waits for the answer.
    """

    belief: Belief = field(default_factory=Belief)
    turns: tuple[Turn, ...] = ()
    held_by: str | None = None
    v: int = 1
    waiting: Decision | None = None

    def with_turn(self, text: str, scene: str | None, belief: Belief, origin: Origin = ()) -> "Conversation":
        """Return the conversation after one more turn."""
        turn = Turn(shortened(text), scene, origin=origin)
        return Conversation(belief, (*self.turns[1 - TURNS_KEPT :], turn), self.held_by)

    def waiting_with(self, asked: Decision) -> "Conversation":
        """Return the conversation once its last turn has got the question in this decision."""
        return replace(self, turns=(*self.turns[:-1], replace(self.turns[-1], asked=True)), waiting=asked)

    def redirected(self, scene: str | None) -> "Conversation":
        """Return the conversation as if its last turn had gone to `scene`, or for None to the fallback queue."""
        topic = {scene: CHOSEN} if scene else {}
        earlier = {name: x for name, x in self.belief.earlier.items() if name != self.turns[-1].scene}
        last = replace(self.turns[-1], scene=scene, reply=None)
        return Conversation(Belief(topic, earlier | topic), (*self.turns[:-1], last))

    def with_reply(self, reply: str | None) -> "Conversation":
        """Return the conversation with an agent's reply to its last turn. Before any turn, a reply is ignored."""
        if not (reply and self.turns):
            return self
        return replace(self, turns=(*self.turns[:-1], replace(self.turns[-1], reply=shortened(reply))))


def check_conversation(name: object) -> str:
    """Return a conversation's id. Raises InvalidMessage if no request could carry it."""
    if not isinstance(name, str) or not 0 < len(name.encode(errors="replace")) <= MAX_ID_BYTES:
        raise InvalidMessage(f"conversation must be a string of 1 to {MAX_ID_BYTES} bytes")
    return name


def check_hold(seconds: float) -> float:
    """Return the time limit of a hold. Raises InvalidMessage if it is out of range."""
    if not 0 < seconds <= MAX_HOLD_SECONDS:
        raise InvalidMessage(f"a hold needs a time limit above 0 and up to {MAX_HOLD_SECONDS:,} seconds, not {seconds}")
    return seconds


def shortened(text: str) -> str:
    """Return the text, with its middle cut out if it is longer than `CHARACTERS_KEPT`."""
    half = CHARACTERS_KEPT // 2
    return text if len(text) <= CHARACTERS_KEPT else f"{text[:half]}…{text[1 - half :]}"
