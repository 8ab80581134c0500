"""Reads the body of a chat completion. Fields that only tune a model, such as `temperature`, are ignored."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import orjson

from shunter.errors import InvalidMessage
from shunter.layers.context.conversation import TURNS_KEPT, shortened
from shunter.messages import EarlierTurn

# The model that stands for the catalogue without a name.
UNNAMED_MODEL = "shunter"


@dataclass(frozen=True, slots=True)
class ContentPart:
    """A part of a message. Only text can be routed."""

    type: str
    text: str = ""


@dataclass(frozen=True, slots=True)
class ChatMessage:
    """A message of a chat. Only those of the roles `user` and `assistant` are read."""

    role: str
    content: str | list[ContentPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.text)
        return self.content or ""


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """A chat completion request. `model` is a catalogue's name, and `metadata` and `user` become the `meta`."""

    model: str
    messages: list[ChatMessage]
    stream: bool | None = False
    n: int | None = 1
    conversation: str | None = None
    user: str | None = None
    safety_identifier: str | None = None
    metadata: dict[str, Any] | None = field(default_factory=dict)

    @property
    def catalog(self) -> str | None:
        return None if self.model == UNNAMED_MODEL else self.model

    @property
    def meta(self) -> dict[str, Any]:
        user = self.user or self.safety_identifier
        return {**(self.metadata or {}), **({"user": user} if user else {})}

    def turns(self) -> list[EarlierTurn]:
        """Return the chat up to its last user message, which is the request. Raises InvalidMessage."""
        if self.n not in (None, 1):
            raise InvalidMessage("n must be 1, since an agent gives one answer")
        users = [index for index, message in enumerate(self.messages) if message.role == "user"]
        if not users:
            raise InvalidMessage("messages must have one with the role `user`")
        last = self.messages[users[-1]]
        if isinstance(last.content, list) and any(part.type != "text" for part in last.content):
            raise InvalidMessage("the last user message may have only text, since agents get nothing else")
        turns = []
        for start, end in zip(users, [*users[1:], users[-1]], strict=True):
            replies = [message.text for message in self.messages[start:end] if message.role == "assistant"]
            turns.append(EarlierTurn(self.messages[start].text, "\n".join(replies) or None))
        return turns

    def history_hash(self, turns: list[EarlierTurn]) -> str:
        """Return a hash of these turns and of who had them. It ignores white space, which chat programs change."""
        digest = hashlib.blake2b(repr(sorted(self.meta.items())).encode(), digest_size=16)
        for turn in turns:
            digest.update(orjson.dumps(["".join(text.split()) for text in (turn.text, turn.reply or "")]))
        return digest.hexdigest()


def for_routing(turns: list[EarlierTurn]) -> tuple[EarlierTurn, ...]:
    """Return as much of the earlier turns as a worker would have remembered."""
    return tuple(
        EarlierTurn(shortened(turn.text), turn.reply and shortened(turn.reply)) for turn in turns[-TURNS_KEPT:]
    )
