"""Finds and deletes selected messages in streams and lists: Shunter's own, and the agents' queues."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from shunter.forgetting.selection import Selection, decoded, parsed
from shunter.transport.stream_reader import Entry

_PAGE = 500


def matching_entries(redis: Any, stream: str, matches: Callable[[dict[str, str]], bool]) -> Iterator[Entry]:
    """Yield the entries that the stream has now and whose fields match. A missing `id` is filled in."""
    after, newest = "-", redis.xrevrange(stream, count=1)
    while newest and (page := redis.xrange(stream, after, newest[0][0], _PAGE)):
        for entry_id, raw in page:
            fields = decoded(raw)
            if matches(fields | {"id": fields.get("id") or fields.get("entry") or entry_id.decode()}):
                yield Entry(stream, entry_id.decode(), raw)
        after = f"({page[-1][0].decode()}"


def delete_entry(redis: Any, entry: Entry) -> None:
    """Delete an entry, and acknowledge it in every consumer group so that none waits for it."""
    deletion = redis.pipeline().xdel(entry.stream, entry.id)
    for group in redis.xinfo_groups(entry.stream):
        deletion.xack(entry.stream, group["name"], entry.id)
    deletion.execute()


def sweep_queue(redis: Any, key: str, matches: Callable[[Any], bool], delete: bool) -> int:
    """Return the number of messages in a list or a stream that match, and delete them if asked."""
    kind = redis.type(key)
    if kind == b"stream":
        entries = list(matching_entries(redis, key, matches))
        for entry in entries if delete else ():
            delete_entry(redis, entry)
        return len(entries)
    found, start = set(), 0
    # Messages are taken from the right and added on the left, so reading from the left skips none.
    while kind == b"list" and (page := redis.lrange(key, start, start + _PAGE - 1)):
        found |= {message for message in page if matches(parsed(message))}
        start += _PAGE
    return sum(redis.lrem(key, 0, message) for message in found) if delete else len(found)


def has_delivery(selection: Selection, forms: Iterable[Mapping[str, str] | None], message: Any) -> bool:
    """Return whether a decision is selected, or a Celery task that carries one or a request.

    `forms` are the `kwargs` that its destination has had: the decision's field that each keyword argument holds.
    """
    if isinstance(message, dict) and "body" in message and "headers" in message:
        return any(_has_task(selection, kwargs, message) for kwargs in forms)
    return selection.has_message(message)


def _has_task(selection: Selection, kwargs: Mapping[str, str] | None, message: dict[str, Any]) -> bool:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        encoded = message["properties"].get("body_encoding") == "base64"
        args, given, _ = parsed(base64.b64decode(message["body"]) if encoded else message["body"])
        if args and isinstance(args[0], dict):
            return selection.has_message(args[0])
        fields = dict(zip(("text", "id", "repo", "budget", "meta"), args, strict=False))
        fields |= {(kwargs or {}).get(name, name): value for name, value in given.items()}
        if kwargs:
            fields |= {"delivery_id": "", "text": fields.get("text", ""), "catalog_name": selection.catalog}
        # The task may have been given too few fields to tell, except by the id of a request that was found elsewhere.
        by_id = fields.get("id") in selection.found_ids
        return selection.has_message(fields | {"id": fields.get("id") or message["headers"]["id"]}) or by_id
    return False
