"""Whole mails with their attachments. Redis holds each once, and requests and decisions only refer to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from redis import Redis

from shunter.errors import BacklogFull, InvalidMessage
from shunter.messages import Decision, Request, to_json
from shunter.reading.charsets import decode
from shunter.reading.parts import without_attachments
from shunter.transport.keys import Keys
from shunter.transport.wire import MAX_BYTES, MAX_MAIL_BYTES, is_large_mail, mail_reference

# A request, and the whole mail that it refers to, if any.
WithMail = tuple[Request, bytes | None]


def attach(request: Request, source: bytes) -> WithMail:
    """Make a request refer to the mail that its text was taken from. Raises InvalidMessage if that is too large."""
    if len(source) > MAX_MAIL_BYTES:
        raise InvalidMessage(f"the mail has {len(source):,} bytes; the limit is {MAX_MAIL_BYTES:,}")
    return replace(request, mail=mail_reference(request.id, source)), source


def detach(request: Request) -> WithMail:
    """Take the attachments out of a mail that is too large for the stream. Any other request stays as it is."""
    if not is_large_mail(request):
        return request, None
    source = request.text.encode()
    text = without_attachments(source)[: MAX_BYTES["text"]].decode(errors="ignore")
    return attach(replace(request, text=text), source)


class MailStore:
    """Stores whole mails for producers, and loads them for agents."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys

    @contextmanager
    def keeping(self, requests: Sequence[WithMail], seconds: int) -> Iterator[None]:
        """Store the mails for a block that submits their requests. If it is refused, delete those that were new."""
        new_keys = []
        for request, source in requests:
            if source is not None:
                key = self._keys.mail(str(request.mail))
                # `forget` finds the mail by its request, also when the decision has expired.
                fields = {"source": source, "request": to_json(request)}
                added, _ = self._redis.pipeline().hset(key, mapping=fields).expire(key, seconds).execute()
                if added:
                    new_keys.append(key)
        try:
            yield
        except (BacklogFull, InvalidMessage):
            if new_keys:
                self._redis.delete(*new_keys)
            raise

    def load(self, reference: str) -> bytes | None:
        """Return a whole mail, or None if it has expired or was forgotten."""
        source: bytes | None = self._redis.hget(self._keys.mail(reference), "source")
        return source

    def restored(self, decision: Decision) -> Decision:
        """Return a decision with its whole mail as the request's text, for an agent that cannot reach Redis."""
        source = self.load(str(decision.mail))
        if source is None:
            return replace(decision, flags=(*decision.flags, "mail_expired"))
        if decision.step:
            return replace(decision, original_text=decode(source))
        return replace(decision, text=decode(source))
