"""Decides and publishes the turns of conversations, each after the one before it, with any number of workers."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from redis import Redis, RedisError

from shunter.layers.findings import RequestState, SlowWork
from shunter.messages import Request, from_json, to_json
from shunter.router import Router
from shunter.router.turns import DecidedTurn
from shunter.serving.logs import log
from shunter.serving.publisher import Decided, Publisher
from shunter.serving.spans import routing_spans
from shunter.settings import Settings
from shunter.transport.conversation_store import ConversationStore, StoredConversation, TurnUpdate
from shunter.transport.keys import Keys, split_conversation
from shunter.transport.stream_reader import Entry
from shunter.transport.turn_queues import DueTurns, TurnQueues

# Returns the router of the catalogue with this name. If there is none, it makes dead letters of the entries.
FindRouter = Callable[[str | None, Sequence[Entry]], Router | None]
# Returns the valid entries with their requests, and makes dead letters of the others.
Validate = Callable[[Sequence[Entry], Router], list[tuple[Entry, Request]]]
# Passes entries to the tasks that run their slow layers, with the `time.time()` from which their deadline runs.
Defer = Callable[[Sequence[tuple[Entry, SlowWork]], float], None]

# After this long with waiting turns, a worker goes back to reading new requests.
_RESUMING_SECONDS = 1


class TurnDispatcher:
    """Encodes turns as they are read, in any order. Only the rest waits for the conversation's earlier turns."""

    def __init__(
        self,
        redis: Redis,
        settings: Settings,
        consumer: str,
        publisher: Publisher,
        find_router: FindRouter,
        validate: Validate,
        defer: Defer,
    ) -> None:
        self._queues = TurnQueues(redis, settings, consumer)
        self._redis, self._prefix, self._find_router = redis, settings.prefix, find_router
        self._publisher, self._validate, self._defer = publisher, validate, defer

    def handle(
        self, router: Router, turns: Sequence[tuple[Entry, Request]], deadline: float | None, taken: float
    ) -> None:
        """Decide one catalogue's turns that are due, and leave the others waiting.

        With no `deadline`, slow layers are deferred. `taken` is the `time.time()` at which the entries were read.
        """
        started = time.perf_counter()
        states = router.turns.read([request for _, request in turns])
        self.handle_read(router, [entry for entry, _ in turns], states, deadline, taken, started)

    def handle_read(
        self,
        router: Router,
        entries: Sequence[Entry],
        states: Sequence[RequestState],
        deadline: float | None,
        taken: float,
        started: float,
    ) -> None:
        """Do as `handle` does for turns that the first layers have seen, from the `time.perf_counter()` `started`."""
        read = {entry.id: state for entry, state in zip(entries, states, strict=True)}
        due = self._queues.offer(entries)
        due_ids = {entry.id for some in due for entry in some.entries}
        self._keep(router, {entry_id: state for entry_id, state in read.items() if entry_id not in due_ids})
        self._defer(self._decide(router, due, read, deadline, started), taken)
        self.resume()

    def resume(self) -> None:
        """Decide waiting turns that have become due, whichever worker read them."""
        give_up = time.time() + _RESUMING_SECONDS
        while (taken := time.time()) < give_up and (due := self._queues.take_ready()):
            by_catalog: defaultdict[str | None, list[DueTurns]] = defaultdict(list)
            for some in due:
                by_catalog[split_conversation(some.conversation.name)[0]].append(some)
            for catalog, own in by_catalog.items():
                self._resume(catalog, own, taken)

    def _resume(self, catalog: str | None, due: Sequence[DueTurns], taken: float) -> None:
        entries = [entry for some in due for entry in some.entries]
        try:
            if router := self._find_router(catalog, entries):
                self._defer(self._decide(router, due, {}, None, time.perf_counter()), taken)
        except RedisError:
            raise
        except Exception:  # These turns stay pending. They are reclaimed one at a time, which finds the culprit.
            log(logging.ERROR, "handler_failed", exc_info=True)
            self._queues.abandon(entries)

    def decide_alone(self, router: Router, request: Request, deadline: float) -> Decided:
        """Decide a turn that came as a Celery task. Publishing it is `stale` if another turn is published first."""
        name = request.conversation or ""
        stored = ConversationStore(self._redis, Keys(self._prefix, request.catalog)).load(name)
        started, known = time.perf_counter(), {name: stored.parse()}
        [turn] = router.turns.decide(router.turns.read([request]), known, deadline, started)
        assert isinstance(turn, DecidedTurn)
        return Decided(None, request, turn.decision, turn.before, stored.followed_by(turn.conversation))

    def _decide(
        self,
        router: Router,
        due: Sequence[DueTurns],
        read: Mapping[str, RequestState],
        deadline: float | None,
        started: float,
    ) -> list[tuple[Entry, SlowWork]]:
        """Decide and publish due turns, and return those that need a slow layer.

        `read` has the results of the first layers by entry id. Those that it lacks are loaded or computed.
        """
        entries = [entry for some in due for entry in some.entries]
        read = {**read, **self._read(router, [entry for entry in entries if entry.id not in read])}
        entries = [entry for entry in entries if entry.id in read]
        with routing_spans([read[entry.id].request for entry in entries], Keys(self._prefix).requests) as requests:
            states = [replace(read[entry.id], request=one) for entry, one in zip(entries, requests, strict=True)]
            stored = {split_conversation(some.conversation.name)[1]: some.conversation for some in due}
            known = {name: conversation.parse() for name, conversation in stored.items()}
            outcomes = router.turns.decide(states, known, deadline, started)
            return self._publish(router, entries, outcomes, read, stored)

    def _publish(
        self,
        router: Router,
        entries: Sequence[Entry],
        outcomes: Sequence[DecidedTurn | SlowWork | None],
        read: Mapping[str, RequestState],
        stored: Mapping[str, StoredConversation],
    ) -> list[tuple[Entry, SlowWork]]:
        """Publish the decided turns, keep the readings of those that wait, and return those that need a slow layer."""
        latest: dict[str | None, StoredConversation | TurnUpdate] = dict(stored.items())
        decided, slow = [], []
        waiting: dict[str, RequestState] = {}
        for entry, outcome in zip(entries, outcomes, strict=True):
            request = read[entry.id].request
            if isinstance(outcome, DecidedTurn):
                latest[request.conversation] = update = latest[request.conversation].followed_by(outcome.conversation)
                decided.append(Decided(entry, request, outcome.decision, outcome.before, update))
            elif outcome is None:
                waiting[entry.id] = read[entry.id]
            # A slow turn goes to its task only from the front of its queue. Otherwise `resume` comes back to it.
            elif isinstance(latest[request.conversation], StoredConversation):
                slow.append((entry, outcome))
        self._keep(router, waiting)
        self._publisher.publish(decided, router.catalog)
        return slow

    def _read(self, router: Router, entries: Sequence[Entry]) -> dict[str, RequestState]:
        """Return the readings of turns that were left waiting: the stored ones, and new ones where there are none."""
        stored = self._queues.take_readings(router.version, [entry.id for entry in entries])
        unread = self._validate([entry for entry in entries if entry.id not in stored], router)
        states = router.turns.read([request for _, request in unread])
        read = {entry.id: state for (entry, _), state in zip(unread, states, strict=True)}
        return read | {entry_id: from_json(RequestState, reading) for entry_id, reading in stored.items()}

    def _keep(self, router: Router, read: Mapping[str, RequestState]) -> None:
        self._queues.keep_readings(router.version, {entry_id: to_json(state) for entry_id, state in read.items()})
