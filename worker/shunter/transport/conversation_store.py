"""What Redis keeps of each conversation: the workers' state, agents' reply and hold, and deliveries' sessions."""

from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha1
from math import ceil
from typing import Any

import orjson
from redis import Redis

from shunter.deliveries.protocol import Session
from shunter.errors import InvalidMessage
from shunter.layers.context.conversation import Conversation, check_conversation, check_hold, shortened
from shunter.messages import from_json, to_json
from shunter.transport.keys import Keys
from shunter.transport.waiting_requests import WaitingRequest

# The keys that hold what is known of a conversation. A request that waits in it must outlive them.
_PARTS = ("state", "reply", "hold", "sessions")


@dataclass(frozen=True, slots=True)
class TurnUpdate:
    """A conversation's state after a turn, for the settlement of that turn.

    Attributes:
        conversation: The conversation's id, as `Keys.scoped_conversation` gives it.
        state: The new state, as JSON.
        previous: The hash that the stored state must still have.
        reply: The hash of the agent's reply that the new state includes. That reply is then deleted.
    """

    conversation: str
    state: str
    previous: str
    reply: str | None = None

    def followed_by(self, conversation: Conversation) -> "TurnUpdate":
        """Return the update for the next turn."""
        return TurnUpdate(self.conversation, _state_json(conversation), _hash(self.state.encode()))


@dataclass(frozen=True, slots=True)
class StoredConversation:
    """A conversation's id as `Keys.scoped_conversation` gives it, and the values of its keys."""

    name: str
    state: bytes | None
    reply: bytes | None
    hold: bytes | None
    waiting: bytes | None = None

    def parse(self) -> Conversation:
        """Return the conversation. A state that this release cannot read counts as a new conversation."""
        found = Conversation()
        with suppress(InvalidMessage):
            stored = from_json(Conversation, self.state) if self.state else found
            found = stored if stored.v == found.v else found
        if self.waiting:
            with suppress(InvalidMessage):
                found = replace(found, waiting=from_json(WaitingRequest, self.waiting).decision)
        found = found.with_reply(self.reply.decode(errors="replace") if self.reply else None)
        return found if self.hold is None else replace(found, held_by=self.hold.decode(errors="replace"))

    def followed_by(self, conversation: Conversation) -> TurnUpdate:
        """Return the update for the next turn."""
        reply = None if self.reply is None else _hash(self.reply)
        return TurnUpdate(self.name, _state_json(conversation), _hash(self.state or b""), reply)


class ConversationStore:
    """Reads conversations, and writes what agents add to them. Workers write the state through settlements."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys

    def load(self, name: str) -> StoredConversation:
        return StoredConversation(self._keys.scoped_conversation(name), *self._redis.mget(self._all_keys(name)))

    def reply(self, name: str, text: str) -> None:
        """Record an agent's reply to the last turn. It expires with the conversation, and is dropped if that has."""
        state, reply = self._all_keys(name)[:2]
        if (left := self._redis.pttl(state)) > 0:
            self._redis.set(reply, shortened(text).encode(errors="replace"), px=left)

    def hold(self, name: str, scene: str | None, seconds: float) -> None:
        """Send the conversation's turns to a scene, or for None to the fallback queue, for some seconds."""
        self._redis.set(self._all_keys(name)[2], scene or "", px=ceil(check_hold(seconds) * 1000))

    def release(self, name: str) -> None:
        """End the hold, whoever has it."""
        self._redis.delete(self._all_keys(name)[2])

    def release_own(self, name: str, scene: str | None) -> None:
        """End the hold if this scene has it."""
        key = self._all_keys(name)[2]

        def delete_if_own(pipeline: Any) -> None:
            if pipeline.get(key) == (scene or "").encode():
                pipeline.multi()
                pipeline.delete(key)

        self._redis.transaction(delete_if_own, key)

    def sessions(self, name: str) -> dict[str, Session]:
        """Return the conversation's session with each agent outside Redis. Unreadable ones count as none."""
        stored = self._redis.get(self._keys.conversation("sessions", name))
        with suppress(InvalidMessage):
            return from_json(dict[str, Session], stored or "{}")
        return {}

    def keep_session(self, name: str, agent: str, session: Session) -> None:
        """Store a session, to expire with the conversation. The outbox sends one turn at a time, so nothing races."""
        left = self._redis.pttl(self._keys.conversation("state", name))
        if left > 0:
            sessions = self.sessions(name) | {agent: session}
            self._redis.set(self._keys.conversation("sessions", name), to_json(sessions), px=left)

    def redirect(self, name: str, wrong: str | None, right: str | None) -> None:
        """Make a conversation follow a turn that feedback sent to another scene.

        The wrong scene loses its hold. If the last turn went elsewhere, the topic has moved on and is left alone.
        """
        key = self._all_keys(name)[0]

        def update(pipeline: Any) -> None:
            found = StoredConversation(name, pipeline.get(key), None, None).parse()
            if found.turns and found.turns[-1].scene == wrong:
                pipeline.multi()
                pipeline.set(key, _state_json(found.redirected(right)), keepttl=True)

        self._redis.transaction(update, key)
        self.release_own(name, wrong)

    def forget(self, name: str) -> int:
        """Delete all that is kept of a conversation, and return the number of keys that existed."""
        check_conversation(name)
        return int(self._redis.delete(*(self._keys.conversation(part, name) for part in _PARTS)))

    def _all_keys(self, name: str) -> list[str]:
        check_conversation(name)
        return [self._keys.conversation(part, name) for part in ("state", "reply", "hold", "waiting")]


def _state_json(conversation: Conversation) -> str:
    return orjson.dumps({"v": conversation.v, "belief": conversation.belief, "turns": conversation.turns}).decode()


def _hash(value: bytes) -> str:
    """Return the hash that Lua's `redis.sha1hex` gives."""
    return sha1(value, usedforsecurity=False).hexdigest()
