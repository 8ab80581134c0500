"""What the console shows of a deployment, and may do to it. It sees only its own catalogue's requests."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from redis import Redis, RedisError

from shunter.errors import InvalidMessage, ShunterError, UnknownRequest
from shunter.layers.gate import Gate
from shunter.messages import Limits
from shunter.plans.plan_summary import PlanSummary, summarise
from shunter.router import Router
from shunter.serving.gate_watcher import gate_in_service
from shunter.serving.status import DeploymentStatus, read_status
from shunter.settings import Settings
from shunter.text import printable
from shunter.transport.agent_queues import redis_queues
from shunter.transport.bundle_registry import BundleRegistry, catalog_names
from shunter.transport.dead_letters import DeadLetter, DeadLetters
from shunter.transport.failed_messages import failed_key, replay_failed
from shunter.transport.fleet import Fleet
from shunter.transport.keys import Keys
from shunter.transport.plan_control import PLAN_FAILED, PlanControl
from shunter.transport.plan_store import load_plan, parse_plan, unfinished_plans
from shunter.transport.published_redactor import published_redactor
from shunter.transport.stream_reader import Entry, oldest_entries

# How many messages a list shows, and how many of all catalogues' are read to find them, every few seconds.
SHOWN = 100
SEARCHED = 2000
_TEXT_SHOWN = 300


@dataclass(frozen=True, slots=True)
class Message:
    """A request that waits or has failed. `entry` is its id in its stream, and `text` is masked and shortened."""

    entry: str
    id: str
    time: float | None
    text: str
    cause: str | None = None
    error: str | None = None


class Deployment:
    """The deployment as one catalogue sees it.

    Messages that name no published catalogue count as the unnamed one's, so that some page shows them.
    """

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self.redis = redis
        self.keys = Keys(settings.prefix, settings.catalog_name)
        self.bundles = BundleRegistry(redis, self.keys)
        self._letters = DeadLetters(redis, Keys(settings.prefix))
        self._control = PlanControl(redis, settings)
        self._may_tighten = settings.auto_tighten

    def status(self) -> DeploymentStatus:
        """Return the deployment's status, without other catalogues' queues."""
        status = read_status(self.redis, self.keys)
        own = self._own_queues()
        queues = {name: depth for name, depth in status.queues.items() if name in own}
        failed = {name: count for name, count in status.failed.items() if name in own}
        return replace(status, queues=queues, failed=failed)

    def is_shared(self) -> bool:
        """Return whether other catalogues count in the numbers of waiting requests, plans and dead letters."""
        names = catalog_names(self.redis, self.keys)
        has_unnamed = BundleRegistry(self.redis, Keys(self.keys.prefix)).current() is not None
        return len(names) + has_unnamed > 1

    def gate_for(self, router: Router) -> Gate:
        """Return the gate that workers would use with a router. Without Redis, that is the one it was compiled with."""
        if self._may_tighten:
            with suppress(RedisError):
                return gate_in_service(self.redis, self.keys, router)
        return router.published_gate

    def has_workers(self) -> bool:
        return bool(Fleet(self.redis, self.keys).workers())

    def backlog(self) -> list[Message]:
        """Return the requests that have waited longest."""
        published = catalog_names(self.redis, self.keys)
        entries = oldest_entries(self.redis, self.keys.requests, SEARCHED)
        own = (entry for entry in entries if self._owns(entry.catalog, published))
        return [
            Message(entry.id, entry.request_id, entry.created, self._masked(_text_of(entry)))
            for entry in islice(own, SHOWN)
        ]

    def dead_letters(self) -> list[Message]:
        """Return the newest dead letters."""
        return [
            Message(
                entry=letter.id,
                id=letter.entry.request_id,
                time=int(letter.id.partition("-")[0]) / 1000,
                text=self._masked(_text_of(letter.entry)),
                cause=letter.cause,
                error=self._masked(letter.error),
            )
            for letter in islice(self._own_letters(), SHOWN)
        ]

    def replay(self, entries: list[str]) -> int:
        """Replay the dead letters with these entry ids, oldest first, and return how many were still there."""
        letters = [letter for letter in self._own_letters() if letter.id in entries]
        return self._letters.replay(reversed(letters))

    def failed_messages(self, queue: str) -> list[Message]:
        """Return the newest messages on an agent's `QUEUE:failed`."""
        self._require_own_queue(queue)
        stored: Any = self.redis.lrange(failed_key(queue), 0, SHOWN - 1)
        messages = []
        for message in stored:
            entry = Entry(failed_key(queue), "", {b"decision": message})
            decision = _decision_in(entry)
            if decision.get("catalog_name") == self.keys.catalog:
                text = self._masked(_text_of(entry))
                messages.append(Message(entry.id, str(decision.get("id", "")), decision.get("time"), text))
        return messages

    def replay_queue(self, queue: str) -> int:
        """Deliver the messages on an agent's `QUEUE:failed` again, and return how many."""
        self._require_own_queue(queue)
        return replay_failed(self.redis, self.keys, queue)

    def roll_back(self, version: str) -> None:
        """Replace the live bundle with the one before it. Raises ShunterError unless `version` is the live one."""
        if self.bundles.current() != version:
            raise ShunterError("another version has gone live since you looked; look again before you roll back")
        self.bundles.rollback()

    def plans(self) -> list[PlanSummary]:
        """Return the plans that have not ended, starting with those that await approval."""
        runs = unfinished_plans(self.redis, self.keys, SEARCHED)
        own = (run for run in runs if run.decision.catalog_name == self.keys.catalog)
        return list(map(summarise, islice(own, SHOWN)))

    def failed_plans(self) -> dict[str, PlanSummary]:
        """Return the plans that failed or were halted and have not been replayed, by the id of their dead letter."""
        plans = {}
        for letter in islice((one for one in self._own_letters() if one.cause == PLAN_FAILED), SHOWN):
            # A damaged one is still among the dead letters.
            with suppress(InvalidMessage):
                plans[letter.id] = summarise(parse_plan(letter.entry.fields[b"plan"]))
        return plans

    def approve(self, plan_id: str, budget: Limits) -> None:
        """Approve a plan for at most `budget`. Raises ShunterError if it asks for more, or does not wait."""
        self._require_own_plan(plan_id)
        self._control.approve(plan_id, budget)

    def cancel(self, plan_id: str) -> None:
        """Cancel a plan. Raises ShunterError if it has ended."""
        self._require_own_plan(plan_id)
        self._control.cancel(plan_id)

    def _own_queues(self) -> set[str]:
        version = self.bundles.current()
        # The status warns of a bundle that cannot be read.
        with suppress(ShunterError):
            if version:
                return set(redis_queues(self.bundles.catalog(version)))
        return set()

    def _require_own_queue(self, queue: str) -> None:
        if queue not in self._own_queues():
            raise ShunterError(f"this catalogue has no queue {queue!r} in Redis")

    def _require_own_plan(self, plan_id: str) -> None:
        stored = load_plan(self.redis, self.keys, plan_id)
        if stored is None or stored[0].decision.catalog_name != self.keys.catalog:
            raise UnknownRequest(f"this catalogue has no plan {plan_id!r}")

    def _own_letters(self) -> Iterator[DeadLetter]:
        published = catalog_names(self.redis, self.keys)
        for letter in islice(self._letters.newest_first(), SEARCHED):
            if self._owns(letter.entry.catalog or _decision_in(letter.entry).get("catalog_name"), published):
                yield letter

    def _owns(self, catalog: str | None, published: list[str]) -> bool:
        return catalog == self.keys.catalog or (self.keys.catalog is None and catalog not in published)

    def _masked(self, text: str) -> str:
        redact = published_redactor(self.redis, self.keys)
        # The margin lets a match that the cut goes through be masked whole.
        return printable(redact(text[: 4 * _TEXT_SHOWN])[: 2 * _TEXT_SHOWN], _TEXT_SHOWN)


def _text_of(entry: Entry) -> str:
    """Return the subject and the text of the request that an entry is about."""
    fields = {name.decode(errors="replace"): value.decode(errors="replace") for name, value in entry.fields.items()}
    request = _decision_in(entry) or fields
    return ": ".join(str(request[name]) for name in ("subject", "text") if request.get(name))


def _decision_in(entry: Entry) -> dict[str, Any]:
    """Return the fields of the decision that a failed plan, a delivery or a result holds. It may be malformed."""
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        if b"plan" in entry.fields:
            return dict(json.loads(entry.fields[b"plan"])["decision"])
        return dict(json.loads(entry.fields[b"decision"]))
    return {}
