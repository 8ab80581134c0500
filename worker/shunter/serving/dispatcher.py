"""Decides and publishes requests. Those that need a slow layer, such as the LLM, are passed to a Celery task."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

from redis import Redis

from shunter.errors import DeadLettered, InvalidMessage, UnknownCatalog
from shunter.layers.findings import RequestState, SlowWork, Verdict
from shunter.messages import Decision, Request, from_json
from shunter.router import Router
from shunter.router.decision import build_decision
from shunter.serving import metrics
from shunter.serving.catalog_watcher import RouterOf
from shunter.serving.publisher import Decided, Publisher, Rejected
from shunter.serving.spans import routing_spans
from shunter.serving.turn_dispatcher import TurnDispatcher
from shunter.serving.write_behind import RunWrite, write_now
from shunter.settings import Settings
from shunter.transport.crash_counter import MAX_CRASHES, CrashCounter
from shunter.transport.fleet import Fleet
from shunter.transport.keys import Keys
from shunter.transport.slow_tasks import queue_tasks
from shunter.transport.stream_reader import Entry, find_entry
from shunter.transport.wire import as_received, read_request

# Slow work must end this share of the deadline early, to publish before another worker claims the entry.
_PUBLISHING_SHARE = 0.05
# An overdue request of more bytes may be what stalled its worker. Reading a smaller one takes seconds at worst.
_RETRIED_BYTES = 32_000
_OUTLASTED = Verdict("fallback", reason="deadline", detail="it outlasted the deadline, and was not read again")


class Dispatcher:
    """The handler of the request stream.

    `router` is called once for each catalogue in a batch, so one bundle decides all of that catalogue's requests.
    """

    def __init__(self, redis: Redis, settings: Settings, consumer: str, router: RouterOf) -> None:
        self._redis, self._router = redis, router
        self._keys = Keys(settings.prefix)
        self._publisher = Publisher(redis, settings)
        self._crashes = CrashCounter(redis, self._keys, consumer)
        self._fleet = Fleet(redis, self._keys)
        self._working_seconds = settings.deadline * (1 - _PUBLISHING_SHARE)
        self._turns = TurnDispatcher(
            redis, settings, consumer, self._publisher, self._find_router, self._validate, self._defer
        )

    def handle(self, entries: Sequence[Entry], overdue: bool, run: RunWrite = write_now) -> None:
        now = time.time()
        by_catalog: defaultdict[str | None, list[Entry]] = defaultdict(list)
        for entry in entries:
            by_catalog[entry.catalog].append(entry)
        for name, some in by_catalog.items():
            if router := self._find_router(name, some):
                self._handle_with(router, some, overdue, now, run)
        if not overdue:
            metrics.BATCH_SIZE.observe(len(entries))
            for entry in entries:
                metrics.QUEUE_WAIT.observe(max(now - entry.created, 0))

    def _handle_with(self, router: Router, entries: Sequence[Entry], overdue: bool, now: float, run: RunWrite) -> None:
        valid = self._validate(entries, router)
        if overdue:
            for entry, request in valid.copy():
                if self._may_stall(entry):
                    valid.remove((entry, request))
                    self._fall_back_unread(router, entry, request)
        turns = [(entry, request) for entry, request in valid if request.conversation]
        valid = [(entry, request) for entry, request in valid if not request.conversation]
        deadline = now if overdue else None
        self._defer(self._decide(router, valid, deadline, run), now)
        if turns:
            self._turns.handle(router, turns, deadline, now)

    def _decide(
        self, router: Router, valid: Sequence[tuple[Entry, Request]], deadline: float | None, run: RunWrite
    ) -> list[tuple[Entry, SlowWork]]:
        """Decide and publish requests that are no turns. With no `deadline`, return those that need a slow layer."""
        decided = []
        slow = []
        with ExitStack() as deciding:
            requests = deciding.enter_context(routing_spans([request for _, request in valid], self._keys.requests))
            outcomes = router.triage(requests) if deadline is None else router.decide(requests, deadline)
            for (entry, request), outcome in zip(valid, outcomes, strict=True):
                if isinstance(outcome, Decision):
                    decided.append(Decided(entry, request, outcome))
                else:
                    slow.append((entry, outcome))
            spans = deciding.pop_all()

        def write() -> None:
            with spans:
                self._publisher.publish(decided, router.catalog)

        run(write, [item.entry for item in decided if item.entry])
        return slow

    def _may_stall(self, entry: Entry) -> bool:
        """Return whether an overdue entry is long, or another worker is stuck on it."""
        if entry.size > _RETRIED_BYTES:
            return True
        # Such a worker took the entry a whole deadline ago, and has reported well after that.
        others = self._crashes.others(entry.stream, entry.id)
        return any(self._fleet.reported_within(worker, self._working_seconds * 0.75) for worker in others)

    def _fall_back_unread(self, router: Router, entry: Entry, request: Request) -> None:
        """Send a request to the fallback queue without running any layer on it."""
        state = RequestState(request, "", verdict=_OUTLASTED, final=True)
        started = time.perf_counter()
        if request.conversation:
            now = time.time()
            self._turns.handle_read(router, [entry], [state], now, now, started)
        else:
            with routing_spans([request], self._keys.requests) as [state.request]:
                decision = build_decision(state, router.catalog, router.version, started)
                self._publisher.publish([Decided(entry, request, decision)], router.catalog)

    def tick(self) -> None:
        self._crashes.clear()
        self._turns.resume()

    def finish(self, entry_id: str, deadline: float) -> None:
        """Decide a deferred entry with all layers and publish it. Past `deadline`, leave it to be reclaimed."""
        if time.time() >= deadline or not (entry := find_entry(self._redis, self._keys.requests, entry_id)):
            return
        if not (router := self._find_router(entry.catalog, [entry])):
            return
        for _, request in self._validate([entry], router):
            if request.conversation:
                self._turns.handle(router, [(entry, request)], deadline, time.time())
            else:
                self._decide(router, [(entry, request)], deadline, write_now)

    def route(self, raw: Request, task_id: str) -> Decision:
        """Decide and publish a request that came as a Celery task. For a repeated id, return its first decision."""
        request = as_received(raw)
        try:
            router = self._router(request.catalog)
        except UnknownCatalog as error:
            self._publisher.dead_letters([rejected := Rejected.invalid(request, error)])
            raise DeadLettered(f"request {request.id!r} is a dead letter ({rejected.cause}: {error})") from None
        router.check_repo(request.repo)
        with routing_spans([request], self._keys.requests) as [traced]:
            return self._route_with(router, traced, task_id)

    def _route_with(self, router: Router, request: Request, task_id: str) -> Decision:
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

    def _find_router(self, catalog: str | None, entries: Sequence[Entry]) -> Router | None:
        """Return the router of the entries' catalogue. If there is none, make dead letters of them."""
        try:
            return self._router(catalog)
        except InvalidMessage as error:
            self._publisher.dead_letters([Rejected.invalid(entry, error) for entry in entries])
            return None

    def _validate(self, entries: Sequence[Entry], router: Router) -> list[tuple[Entry, Request]]:
        """Return the valid entries with their requests, and make dead letters of the others."""
        valid, invalid = [], []
        for entry in entries:
            try:
                request = read_request(entry.fields, entry.id)
                router.check_repo(request.repo)
            except InvalidMessage as error:
                invalid.append(Rejected.invalid(entry, error))
            else:
                valid.append((entry, request))
        self._publisher.dead_letters(invalid)
        return valid

    def _defer(self, slow: Sequence[tuple[Entry, SlowWork]], taken: float) -> None:
        """Queue a Celery task for each entry, whose deadline runs from the time that the entries were `taken`.

        The entries stay pending, so they are reclaimed if a task is lost, or if urgent ones keep passing it.
        """
        by_work: defaultdict[SlowWork, list[Entry]] = defaultdict(list)
        for entry, work in slow:
            by_work[work].append(entry)
        for work, entries in by_work.items():
            queue_tasks(self._redis, self._keys, work, entries, taken + self._working_seconds)
