"""Writes what an agent says back to one message: its reply for the producer, and its part in the conversation."""

import logging
import time
from collections.abc import Callable, Mapping
from threading import RLock
from uuid import uuid4

from redis import Redis, RedisError

from shunter.deliveries.protocol import Session
from shunter.errors import InvalidMessage
from shunter.layers.context.conversation import HOLD_SECONDS, check_hold
from shunter.messages import Decision
from shunter.transport.answer_assembly import MAX_DETAIL, MAX_REPLY_CHARACTERS, TOO_LONG
from shunter.transport.connection import load_script
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.keys import Keys
from shunter.transport.waiting_requests import UNANSWERED

log = logging.getLogger(__name__)

# An answer's stream is deleted past this size. That is room for several attempts at the longest reply.
_MAX_STREAM_BYTES = 32 << 20
# After this many pieces, small ones are joined up to this length, so that a reply has a bounded number of entries.
_SINGLE_PIECES = 10_000
_JOINED_CHARACTERS = 200
# After an error from Redis, pieces are kept back for this long, so that a handler does not wait on each.
_PAUSE_SECONDS = 1


class AnswerStore:
    """Adds agents' entries to answers."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._keys = keys
        self._script = load_script(redis, "reply")

    def add(self, request_id: str, entry: Mapping[str, str]) -> bool:
        """Add an entry, and return whether Redis keeps an answer to that request."""
        words = [word.encode(errors="replace") for pair in entry.items() for word in pair]
        return bool(self._script([self._keys.answer(request_id)], [_MAX_STREAM_BYTES, *words]))


class ReplyWriter:
    """One attempt at replying to a message. Pieces that Redis does not take are kept back, and `end` sends them.

    Only `end` and `session` raise Redis's errors.

    Args:
        decision: The message.
        conversations: Where replies and holds are kept for the next turn, or None to keep none.
        answers: Where the producer reads the reply, or None to send none.
    """

    def __init__(
        self, decision: Decision, conversations: ConversationStore | None = None, answers: AnswerStore | None = None
    ) -> None:
        self._decision = decision
        # Such a request's conversation has moved on, and its user does not see this reply.
        self._conversations = None if UNANSWERED in decision.flags else conversations
        self._answers = answers if decision.wants_answer else None
        self._lock = RLock()
        self._paused_until = 0.0
        self._is_context_stale = False
        self._begin_attempt()

    @property
    def text(self) -> str:
        """The reply so far."""
        return "".join(self._pieces)

    def stream(self, text: str) -> None:
        """Add a piece to the reply. Raises InvalidMessage if that makes it too long for a producer that waits."""
        with self._lock:
            if not text:
                return
            if self._answers and self._length + len(text) > MAX_REPLY_CHARACTERS:
                raise InvalidMessage(TOO_LONG)
            self._pieces.append(text)
            self._length += len(text)
            self._is_context_stale = True
            if self._is_time_to_send():
                try:
                    self._send({})
                except RedisError as error:
                    log.warning("could not send the reply to %r yet: %s", self._decision.delivery_id, error)
                    self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def replace(self, text: str) -> None:
        """Make `text` the whole reply. Unless it continues what was sent, the reader is told of a restart."""
        with self._lock:
            self._record_context(text)
            if not text.startswith(self.text):
                self._begin_attempt()
            self.stream(text[self._length :])
            self._is_context_stale = False

    def end(self, status: str, detail: str | None = None) -> None:
        """End the reply with the status of the job's result. It is safe to call again after an error.

        After `not_mine` the reply stays open, until a worker has rerouted the request.
        """
        with self._lock:
            if status == "done":
                if self._is_context_stale:
                    self._record_context(self.text)
                self._send({"status": "done"})
            elif status != "not_mine":
                self._send({"status": "failed", "detail": (detail or status)[:MAX_DETAIL]})

    def hold(self, seconds: float = HOLD_SECONDS) -> None:
        """Have the conversation's turns sent to this message's scene. Raises InvalidMessage for a bad time limit."""
        check_hold(seconds)
        self._in_conversation(lambda store, name: store.hold(name, self._decision.scene, seconds))

    def release(self) -> None:
        """End the hold if this message's scene has it."""
        self._in_conversation(lambda store, name: store.release_own(name, self._decision.scene))

    def session(self, agent: str) -> Session:
        """Return the conversation's session with an agent outside Redis, which is empty at first."""
        if self._conversations and self._decision.conversation:
            return self._conversations.sessions(self._decision.conversation).get(agent, Session())
        return Session()

    def keep_session(self, agent: str, session: Session) -> None:
        """Keep a session for as long as the conversation."""
        self._in_conversation(lambda store, name: store.keep_session(name, agent, session))

    def _begin_attempt(self) -> None:
        self._attempt = uuid4().hex[:12]
        self._pieces: list[str] = []
        self._length = 0
        self._sent_pieces = 0
        self._sent_length = 0

    def _is_time_to_send(self) -> bool:
        if time.monotonic() < self._paused_until:
            return False
        return len(self._pieces) <= _SINGLE_PIECES or self._length - self._sent_length >= _JOINED_CHARACTERS

    def _send(self, ending: Mapping[str, str]) -> None:
        if self._answers is None:
            return
        entry = {
            "delivery_id": self._decision.delivery_id,
            "catalog": self._decision.catalog_name or "",
            "attempt": self._attempt,
            "at": str(self._sent_length),
            "text": "".join(self._pieces[self._sent_pieces :]),
            **ending,
        }
        self._answers.add(self._decision.id, entry)
        self._sent_pieces = len(self._pieces)
        self._sent_length = self._length

    def _record_context(self, text: str) -> None:
        self._in_conversation(lambda store, name: store.reply(name, text))

    def _in_conversation(self, write: Callable[[ConversationStore, str], None]) -> None:
        """Write to the request's conversation, if it has one. If Redis cannot be reached, the job carries on."""
        if self._conversations and self._decision.conversation:
            try:
                write(self._conversations, self._decision.conversation)
            except RedisError as error:
                log.warning("could not update the conversation of %r: %s", self._decision.delivery_id, error)
