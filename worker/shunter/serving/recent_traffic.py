"""What a worker remembers of its latest decisions, to check the gate against. It is never stored."""

from collections import defaultdict, deque
from collections.abc import Sequence

from shunter.layers.context.conversation import Turn
from shunter.layers.fuzzy.shift import MOST_REQUESTS
from shunter.layers.gate import HELD_BACK
from shunter.layers.split.greetings import may_follow_up
from shunter.layers.tightening import llm_agrees
from shunter.messages import Decision

# No encoder reads more of a text.
_CHARACTERS = 2000
_AUTOMATIC = ("auto_reply", "bounce")


class RecentTraffic:
    """One catalogue's latest decisions in this process, oldest first.

    Attributes:
        decided: How many decisions were recorded in all.
        texts: The requests that stand alone or open a conversation.
        agreements: For each scene that the LLM picked, whether it was the best-ranked one.
        held_back: For each decision, whether it fell back only because the gate is tightened.
    """

    def __init__(self) -> None:
        self.decided = 0
        self.texts: deque[str] = deque(maxlen=MOST_REQUESTS)
        self.agreements: deque[bool] = deque(maxlen=MOST_REQUESTS)
        self.held_back: deque[bool] = deque(maxlen=MOST_REQUESTS)

    def record(self, decisions: Sequence[Decision], histories: Sequence[Sequence[Turn]]) -> None:
        """Remember decisions. `histories` has, for each, the turns of its conversation before it."""
        self.decided += len(decisions)
        for decision, history in zip(decisions, histories, strict=True):
            self.held_back.append(decision.detail == HELD_BACK)
            follows_up = history and may_follow_up(turn.text for turn in history)
            if not follows_up and decision.reason not in _AUTOMATIC:
                self.texts.append((decision.read or decision.text)[:_CHARACTERS])
            agrees = llm_agrees(decision)
            if agrees is not None:
                self.agreements.append(agrees)


# By the catalogue's name, where None is the unnamed one.
recent_traffic: defaultdict[str | None, RecentTraffic] = defaultdict(RecentTraffic)
