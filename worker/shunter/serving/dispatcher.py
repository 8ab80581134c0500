"""Decides and publishes requests. Those that need a slow layer, such as the LLM, are passed to a Celery task."""

import time
from collections.abc import Callable, Sequence

from redis import Redis

from shunter.deliveries.celery_task import task_message
from shunter.errors import DeadLettered, InvalidMessage
from shunter.layers.findings import SlowWork
from shunter.messages import Decision, Request, from_json
from shunter.router import Router
from shunter.serving import metrics
from shunter.serving.publisher import Decided, Publisher, Rejected
from shunter.serving.turn_dispatcher import TurnDispatcher
from shunter.settings import Settings
from shunter.transport.crash_counter import MAX_CRASHES, CrashCounter
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import Entry, find_entry
from shunter.transport.wire import as_received, read_request

# Slow work must end this share of the deadline early, to publish before another worker claims the entry.
_PUBLISHING_SHARE = 0.05


class Dispatcher:
    """The handler of the request stream.

    `router` returns the router in service. It is called once for each batch, so a batch is decided by one bundle.
    """

    def __init__(self, redis: Redis, settings: Settings, consumer: str, router: Callable[[], Router]) -> None:
        self._redis, self._router = redis, router
        self._keys = Keys(settings.prefix)
        self._publisher = Publisher(redis, settings)
        self._crashes = CrashCounter(redis, self._keys, consumer)
        self._working_seconds = settings.deadline * (1 - _PUBLISHING_SHARE)
        self._turns = TurnDispatcher(redis, settings, consumer, self._publisher, self._validate, self._defer)

    def handle(self, entries: Sequence[Entry], overdue: bool) -> None:
        router, now = self._router(), time.time()
        valid = self._validate(entries, router)
        turns = [(entry, request) for entry, request in valid if request.conversation]
        valid = [(entry, request) for entry, request in valid if not request.conversation]
        requests = [request for _, request in valid]
        outcomes = router.decide(requests, deadline=now) if overdue else router.triage(requests)
        decided, slow = [], []
        for (entry, request), outcome in zip(valid, outcomes, strict=True):
            if isinstance(outcome, Decision):
                decided.append(Decided(entry, request, outcome))
            else:
                slow.append((entry, outcome))
        self._publisher.publish(decided, router.catalog)
        self._defer(slow, now)
        if turns:
            self._turns.handle(router, turns, now if overdue else None, now)
        if not overdue:
            metrics.BATCH_SIZE.observe(len(entries))
            for entry in entries:
                metrics.QUEUE_WAIT.observe(max(now - entry.created, 0))

    def tick(self) -> None:
        self._crashes.clear()
        self._turns.resume(self._router())

    def finish(self, entry_id: str, deadline: float) -> None:
        """Decide a deferred entry with all layers and publish it. Past `deadline`, leave it to be reclaimed."""
        if time.time() >= deadline or not (entry := find_entry(self._redis, self._keys.requests, entry_id)):
            return
        router = self._router()
        for _, request in self._validate([entry], router):
            if request.conversation:
                self._turns.handle(router, [(entry, request)], deadline, time.time())
            else:
                self._publisher.publish(
                    [Decided(entry, request, router.decide([request], deadline)[0])], router.catalog
                )

    def route(self, raw: Request, task_id: str) -> Decision:
        """Decide and publish a request that came as a Celery task. For a repeated id, return its first decision."""
        router = self._router()
        request = as_received(raw)
        router.check_repo(request.repo)
        with self._crashes.attempt("task", task_id) as poison:
            if poison:
                self._publisher.dead_letter(request, "poison", f"{MAX_CRASHES} workers died while handling it")
                raise DeadLettered(f"request {request.id!r} is a dead letter (poison)")
            deadline = time.time() + self._working_seconds
            decided = self._decide_task(router, request, deadline)
        while (receipt := self._publisher.publish([decided], router.catalog)[0]).status == "stale":
            decided = self._decide_task(router, request, deadline)
        if receipt.refused:
            raise DeadLettered(f"request {request.id!r} is a dead letter ({receipt.status}: {receipt.error})")
        first = self._redis.get(self._keys.outcome(request.id)) if receipt.status == "duplicate" else None
        return from_json(Decision, first) if isinstance(first, bytes) else decided.decision

    def _decide_task(self, router: Router, request: Request, deadline: float) -> Decided:
        if request.conversation:
            return self._turns.decide_alone(router, request, deadline)
        return Decided(None, request, router.decide([request], deadline)[0])

    def _validate(self, entries: Sequence[Entry], router: Router) -> list[tuple[Entry, Request]]:
        """Return the valid entries with their requests, and make dead letters of the others."""
        valid, invalid = [], []
        for entry in entries:
            try:
                request = read_request(entry.fields, entry.id)
                router.check_repo(request.repo)
            except InvalidMessage as error:
                invalid.append(Rejected(entry, "invalid", str(error)))
            else:
                valid.append((entry, request))
        self._publisher.dead_letters(invalid)
        return valid

    def _defer(self, slow: Sequence[tuple[Entry, SlowWork]], taken: float) -> None:
        """Queue a Celery task for each entry, whose deadline runs from the time that the entries were `taken`.

        The entries stay pending, so they are reclaimed if a task is lost, or if urgent ones keep passing it.
        """
        deadline = taken + self._working_seconds
        tasks = self._redis.pipeline(transaction=False)
        for entry, work in slow:
            queue = self._keys.task_queue(work)
            push = tasks.rpush if entry.urgent else tasks.lpush
            push(queue, task_message(f"shunter.{work}", queue, [entry.id, deadline], {}))
        tasks.execute(raise_on_error=False)
