"""Settlements: all that must happen at once for an entry to end. settle.lua carries them out."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NewType

import orjson
from redis import Redis

from shunter.catalog.section import Destination
from shunter.messages import Decision, Request, to_json
from shunter.plans.run import Release, Transition
from shunter.settings import Settings
from shunter.transport.celery_message import task_message
from shunter.transport.connection import load_script
from shunter.transport.keys import GROUP, Keys
from shunter.transport.stream_reader import Entry
from shunter.transport.wire import content_digest, flat_fields

Settlement = NewType("Settlement", dict[str, Any])
Status = Literal["ok", "duplicate", "gone", "stale", "id_conflict", "undeliverable", "queue_full"]

# Enough for a reader that is minutes behind, at a few tens of megabytes.
SHADOW_LENGTH = 50_000
ENDED_PLANS_LENGTH = 100_000


@dataclass(frozen=True, slots=True)
class Receipt:
    """`gone`: someone else ended the entry. `stale`: someone else advanced the plan. Only `ok` wrote anything.

    `queue` is the one that refused a message, if any did.
    """

    status: Status
    error: str
    queue: str | None = None

    @property
    def refused(self) -> bool:
        """The entry is still pending, and trying again would not help."""
        return self.status in ("id_conflict", "undeliverable", "queue_full")


class Settler:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._settings = settings
        self._keys = keys = Keys(settings.prefix)
        self._script = load_script(redis, "settle")
        self._own = orjson.dumps(
            settings.model_dump(include={"id_ttl", "decision_ttl", "plan_ttl", "max_dead", "max_queue_depth"})
            | {"group": GROUP, "channel": keys.decisions, "dead": keys.dead, "due_plans": keys.due_plans}
            | {"ended_plans": keys.ended_plans, "max_ended": ENDED_PLANS_LENGTH}
        )

    def settle(self, settlements: Sequence[Settlement]) -> list[Receipt]:
        replies: Any = self._script(args=[self._own, orjson.dumps(settlements)]) if settlements else []
        return [Receipt(*(word.decode() for word in reply)) for reply in replies]

    def decided(
        self, entry: Entry | None, request: Request, decision: Decision, delivery: Destination | Transition
    ) -> Settlement:
        """Deliver a decision whole to a destination, or as the first steps of its plan."""
        job = _ending(entry) | {"decision": to_json(decision).decode()}
        if self._settings.decision_ttl:
            job["outcome"] = self._keys.outcome(request.id)
        if self._settings.shadow:
            return Settlement(
                job | {"pushes": [{"form": "stream", "queue": self._keys.shadow, "max_length": SHADOW_LENGTH}]}
            )
        job |= {"claim": self._keys.claim(request.id), "digest": content_digest(request)}
        if isinstance(delivery, Transition):
            return Settlement(job | self._plan(delivery, None))
        return Settlement(job | {"pushes": [_push(delivery, job["decision"], shared=True)]})

    def advanced(self, entry: Entry | None, transition: Transition, previous: str) -> Settlement:
        """Store a plan's next state and release its steps, if its stored state still has the hash `previous`."""
        return Settlement(_ending(entry) | self._plan(transition, previous))

    def dropped(self, entry: Entry) -> Settlement:
        return Settlement(_ending(entry))

    def dead(self, message: Entry | Request, cause: str, error: str) -> Settlement:
        """A dead letter. A bare request came as a Celery task, and has no entry to copy."""
        if isinstance(message, Request):
            job: dict[str, Any] = {"fields": flat_fields(message)}
            source, request_id = "requests", message.id
        else:
            job = _ending(message)
            source, request_id = message.stream.rpartition(":")[2], message.request_id
        job["dead"] = {"cause": cause, "error": error, "source": source}
        if source == "requests" and self._settings.decision_ttl:
            job["dead"]["notice"] = self._keys.death(request_id)
        return Settlement(job)

    def _plan(self, transition: Transition, previous: str | None) -> dict[str, Any]:
        run = transition.run
        plan: dict[str, Any] = {"id": run.id, "key": self._keys.plan(run.id), "run": to_json(run).decode()}
        if previous:
            plan["previous"] = previous
        if run.due is None:
            ending = {"v": "1", "id": run.id, "status": run.status, "cause": run.cause or ""}
            plan["announcement"] = [*(x for pair in ending.items() for x in pair), "spent", to_json(run.spent).decode()]
        else:
            plan["due"] = repr(run.due)
        return {"plan": plan, "pushes": _pushes(transition.releases)}


def _ending(entry: Entry | None) -> dict[str, Any]:
    return {"stream": entry.stream, "entry": entry.id} if entry else {}


def _pushes(releases: Iterable[Release]) -> list[dict[str, str]]:
    return [_push(release.destination, to_json(release.decision).decode(), shared=False) for release in releases]


def _push(destination: Destination, decision: str, shared: bool) -> dict[str, str]:
    """A `shared` decision is in the settlement already, and is not sent to Redis twice."""
    if destination.deliver != "celery":
        push = {"form": destination.deliver, "queue": destination.queue}
        return push if shared else push | {"payload": decision}
    assert destination.task
    fields = json.loads(decision)
    kwargs = {name: fields[field] for name, field in (destination.kwargs or {}).items()}
    message = task_message(destination.task, destination.queue, [] if kwargs else [fields], kwargs)
    return {"form": "list", "queue": destination.queue, "payload": message}
