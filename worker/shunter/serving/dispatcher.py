"""From requests to published decisions: at once where the cheap layers are sure, through a task where not."""

import time
from collections.abc import Callable, Sequence

from redis import Redis

from shunter.errors import DeadLettered, InvalidMessage
from shunter.layers.findings import SlowWork
from shunter.messages import Decision, Request, from_json
from shunter.router import Router
from shunter.serving import metrics
from shunter.serving.publisher import Decided, Publisher
from shunter.settings import Settings
from shunter.transport.celery_message import task_message
from shunter.transport.crash_counter import LIMIT, CrashCounter
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import Entry, find_entry
from shunter.transport.wire import as_received, read_request

# Slow work must end this share of the deadline early, to publish before another worker claims the entry.
_PUBLISHING_SHARE = 0.05


class Dispatcher:
    """`router` gives the router in service. It is asked once a batch, so that every decision names one bundle."""

    def __init__(self, redis: Redis, settings: Settings, consumer: str, router: Callable[[], Router]) -> None:
        self._redis, self._router = redis, router
        self._keys = Keys(settings.prefix)
        self._publisher = Publisher(redis, settings)
        self._strikes = CrashCounter(redis, self._keys, consumer)
        self._working_seconds = settings.deadline * (1 - _PUBLISHING_SHARE)

    def handle(self, entries: Sequence[Entry], overdue: bool) -> None:
        router, now = self._router(), time.time()
        valid = [(entry, request) for entry in entries if (request := self._validate(entry, router))]
        requests = [request for _, request in valid]
        outcomes = router.decide(requests, deadline=now) if overdue else router.triage(requests)
        decided, slow = [], []
        for (entry, request), outcome in zip(valid, outcomes, strict=True):
            if isinstance(outcome, Decision):
                decided.append(Decided(entry, request, outcome))
            else:
                slow.append((entry, outcome))
        self._publisher.publish(decided, router.catalog)
        self._defer(slow, now + self._working_seconds)
        if not overdue:
            metrics.BATCH_SIZE.observe(len(entries))
            for entry in entries:
                metrics.QUEUE_WAIT.observe(max(now - entry.created, 0))

    def tick(self) -> None:
        self._strikes.clear()

    def finish(self, entry_id: str, deadline: float) -> None:
        """The slow work for an entry that is still pending. Too late for that, it is left to be reclaimed."""
        if time.time() >= deadline or not (entry := find_entry(self._redis, self._keys.requests, entry_id)):
            return
        router = self._router()
        if request := self._validate(entry, router):
            self._publisher.publish([Decided(entry, request, *router.decide([request], deadline))], router.catalog)

    def route(self, raw: Request, task_id: str) -> Decision:
        """The whole cascade for a request that came as a Celery task. A repeated id gets its first decision."""
        router = self._router()
        request = as_received(raw)
        router.check_repo(request.repo)
        with self._strikes.risk("task", task_id) as poison:
            if poison:
                self._publisher.bury(request, "poison", f"{LIMIT} workers died while handling it")
                raise DeadLettered(f"request {request.id!r} is a dead letter (poison)")
            [decision] = router.decide([request], time.time() + self._working_seconds)
        [receipt] = self._publisher.publish([Decided(None, request, decision)], router.catalog)
        if receipt.refused:
            raise DeadLettered(f"request {request.id!r} is a dead letter ({receipt.status}: {receipt.error})")
        first = self._redis.get(self._keys.outcome(request.id)) if receipt.status == "duplicate" else None
        return from_json(Decision, first) if isinstance(first, bytes) else decision

    def _validate(self, entry: Entry, router: Router) -> Request | None:
        try:
            request = read_request(entry.fields, entry.id)
            router.check_repo(request.repo)
        except InvalidMessage as error:
            self._publisher.bury(entry, "invalid", str(error))
            return None
        return request

    def _defer(self, slow: Sequence[tuple[Entry, SlowWork]], deadline: float) -> None:
        """The entries stay pending, so a task that is lost or refused costs only time."""
        tasks = self._redis.pipeline(transaction=False)
        for entry, work in slow:
            queue = self._keys.task_queue(work)
            tasks.lpush(queue, task_message(f"shunter.{work}", queue, [entry.id, deadline], {}))
        tasks.execute(raise_on_error=False)
