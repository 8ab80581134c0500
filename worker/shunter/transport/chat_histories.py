"""Finds the conversation of a chat that names none, by the hash of its messages so far.

Each answered turn offers its conversation under the hash of the new history, and the turn that brings that history
claims it, once. If several chats have had the history, nothing says whose turn it is. It then starts a new
conversation, with only what all of those chats had in common: the scene that answered, a hold, or a question.
"""

from dataclasses import replace
from typing import Any

from redis import Redis

from shunter.messages import Request
from shunter.settings import Settings
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys


class ChatHistories:
    """Offers and claims conversations. Redis keeps only hashes, ids and scenes' names for it."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._settings = settings
        self._script = load_script(redis, "chat_histories")

    def offer(self, request: Request, history: str, scene: str | None) -> None:
        """Record that a request's conversation has this history, now that `scene` has answered."""
        self._run("offer", request, history, scene)

    def claim(self, request: Request, history: str) -> Request:
        """Return the request as the next turn after this history. A repeated request gets the same conversation.

        The request's own `conversation` must be new, and stays if no single conversation has the history.
        """
        conversation, scene = (word.decode() for word in self._run("claim", request, history, None))
        turns = request.earlier_turns
        if turns and scene:
            turns = (*turns[:-1], replace(turns[-1], scene=scene))
        return replace(request, conversation=conversation, earlier_turns=turns)

    def _run(self, action: str, request: Request, history: str, scene: str | None) -> Any:
        keys = Keys(self._settings.prefix, request.catalog)
        names = [
            keys.catalog_key("chat", "1", "history", history),
            keys.catalog_key("chat", "1", "asked", history),
            keys.catalog_key("chat", "1", "claimed", request.id),
            keys.due_questions,
        ]
        starts = [keys.conversation(part, "") for part in ("hold", "waiting")]
        return self._script(
            names, [action, request.conversation or "", scene or "", self._settings.conversation_ttl, *starts]
        )
