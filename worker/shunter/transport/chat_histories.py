"""Finds the conversation of a chat that names none, by the hash of its messages so far.

Each answered turn offers its conversation under the hash of the new history, and the turn that brings that history
claims it. An offer is claimed once, so two chats never go on in one conversation.
"""

from typing import Any

from redis import Redis

from shunter.messages import Request
from shunter.settings import Settings
from shunter.transport.connection import load_script
from shunter.transport.conversation_store import PARTS
from shunter.transport.keys import Keys


class ChatHistories:
    """Offers and claims conversations. Redis keeps only hashes and ids for it."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._settings = settings
        self._script = load_script(redis, "chat_histories")

    def offer(self, request: Request, history: str) -> None:
        """Record that a request's conversation now has this history."""
        self._run("offer", request, history, request.conversation or "")

    def claim(self, request: Request, history: str, fresh: str) -> str:
        """Return the conversation that has this history, or else `fresh`. A repeated request gets the same one.

        If several chats have the history, nothing says whose turn this is. It then gets `fresh`, to which the state
        of one of them is moved.
        """
        return str(self._run("claim", request, history, fresh).decode())

    def _run(self, action: str, request: Request, history: str, conversation: str) -> Any:
        keys = Keys(self._settings.prefix, request.catalog)
        names = [
            keys.catalog_key("chat", "1", "offers", history),
            keys.catalog_key("chat", "1", "ambiguous", history),
            keys.catalog_key("chat", "1", "claimed", request.id),
        ]
        starts = [keys.conversation(part, "") for part in PARTS]
        return self._script(names, [action, conversation, self._settings.conversation_ttl, *starts])
