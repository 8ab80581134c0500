"""The conversations of a router that runs in one process, with no Redis."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from shunter.layers.context.conversation import Conversation

# Past this many, the conversation that has been quiet for longest is forgotten. One takes 2 to 10 kB.
MAX_CONVERSATIONS = 50_000


@dataclass(slots=True)
class _Kept:
    conversation: Conversation = field(default_factory=Conversation)
    expires: float = 0.0
    holder: str | None = None
    hold_ends: float = 0.0


class LocalConversations:
    """Keeps each conversation for `ttl` seconds after its last turn. Threads may share it."""

    def __init__(self, ttl: float) -> None:
        self._ttl = ttl
        self._kept: OrderedDict[str, _Kept] = OrderedDict()
        self._lock = threading.Lock()

    def load(self, names: Iterable[str]) -> dict[str, Conversation]:
        """Return the named conversations as they stand, each with its hold if that is still in force."""
        with self._lock:
            now = time.monotonic()
            found = {name: self._touch(name) for name in names}
            return {
                name: replace(kept.conversation, held_by=kept.holder if now < kept.hold_ends else None)
                for name, kept in found.items()
            }

    def save(self, conversations: Mapping[str, Conversation]) -> None:
        """Store conversations after their latest turns."""
        with self._lock:
            for name, conversation in conversations.items():
                kept = self._touch(name)
                kept.conversation, kept.expires = conversation, time.monotonic() + self._ttl

    def reply(self, name: str, text: str) -> None:
        """Record an agent's reply to the last turn."""
        with self._lock:
            kept = self._touch(name)
            kept.conversation = kept.conversation.with_reply(text)

    def hold(self, name: str, holder: str | None, seconds: float) -> None:
        """Send the conversation's turns to `holder` for some seconds. None releases it."""
        with self._lock:
            kept = self._touch(name)
            kept.holder, kept.hold_ends = holder, time.monotonic() + seconds

    def _touch(self, name: str) -> _Kept:
        """Return what is kept of a conversation, mark it as recently used, and forget those that have expired."""
        now, kept = time.monotonic(), self._kept.pop(name, None) or _Kept()
        if kept.expires <= now:
            kept.conversation = Conversation()
        asked = kept.conversation.waiting
        if asked and asked.question and asked.question.expires <= time.time():
            kept.conversation = replace(kept.conversation, waiting=None)
        while self._kept:
            oldest = next(iter(self._kept.values()))
            if len(self._kept) < MAX_CONVERSATIONS and max(oldest.expires, oldest.hold_ends) > now:
                break
            self._kept.popitem(last=False)
        self._kept[name] = kept
        return kept
