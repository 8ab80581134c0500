"""Advances plans when an agent reports or a step is due, passes feedback on, and ends unanswered questions."""

import logging
import time
from collections.abc import Sequence

from redis import Redis

from shunter.errors import InvalidMessage
from shunter.plans.attempts import plan_id
from shunter.plans.run import Transition, expire, report
from shunter.plans.state import PlanRun
from shunter.serving import metrics
from shunter.serving.catalog_watcher import RouterOf
from shunter.serving.feedback import FeedbackHandler
from shunter.serving.logs import log
from shunter.serving.plan_updates import PlanUpdater
from shunter.serving.publisher import Publisher, Rejected
from shunter.serving.write_behind import RunWrite, write_now
from shunter.settings import Settings
from shunter.transport.keys import Keys
from shunter.transport.plan_control import take_uncounted_endings
from shunter.transport.plan_store import due_plans, forget_timer
from shunter.transport.stream_reader import Entry, oldest_entry
from shunter.transport.waiting_requests import release_due
from shunter.transport.waiting_steps import steps_in_queue
from shunter.transport.wire import read_result

_EXPIRED_AT_ONCE = 200


class Supervisor:
    """The handler of the result stream. `router` gives a catalogue's router, which reroutes after feedback."""

    def __init__(self, redis: Redis, settings: Settings, router: RouterOf) -> None:
        self._redis = redis
        self._keys = Keys(settings.prefix)
        self._publisher = Publisher(redis, settings)
        self._settler = self._publisher.settler
        self._plans = PlanUpdater(redis, self._keys, self._publisher)
        self._feedback = FeedbackHandler(redis, settings, router)

    def handle(self, entries: Sequence[Entry], overdue: bool, run: RunWrite = write_now) -> None:
        invalid, ignored = [], []
        for entry in entries:
            try:
                if not self._apply(entry):
                    ignored.append(self._settler.dropped(entry))
            except InvalidMessage as error:
                invalid.append(Rejected.invalid(entry, error))
        self._publisher.dead_letters(invalid)
        if dropped := sum(receipt.status == "ok" for receipt in self._settler.settle(ignored)):
            metrics.RESULTS.labels("ignored").inc(dropped)

    def tick(self) -> None:
        """Count cancelled plans, and act on the questions and steps that are due.

        A step that fell due after the oldest unread result was sent is left alone, since that result may be its own.
        """
        for catalog, status in take_uncounted_endings(self._redis, self._keys, _EXPIRED_AT_ONCE):
            metrics.PLANS.of(catalog, status).inc()
        answers_read_until = self._read_until(self._keys.requests)
        for decision in release_due(self._redis, self._keys, answers_read_until, _EXPIRED_AT_ONCE):
            metrics.QUESTIONS.of(decision.catalog_name, "expired").inc()
        read_until = self._read_until(self._keys.results)

        def event(run: PlanRun, refusing: dict[str, str]) -> Transition:
            queued = steps_in_queue(self._redis, self._keys, run, read_until)
            return expire(run, time.time(), refusing, read_until, queued)

        for plan in due_plans(self._redis, self._keys, read_until, _EXPIRED_AT_ONCE):
            try:
                if self._plans.apply(plan, event, None) is None:
                    forget_timer(self._redis, self._keys, plan)
            except InvalidMessage:
                log(logging.ERROR, "plan_unreadable", id=plan)
                forget_timer(self._redis, self._keys, plan)

    def _read_until(self, stream: str) -> float:
        """Return the time before which all of a stream's entries are finished."""
        waiting = oldest_entry(self._redis, stream)
        return min(time.time(), waiting.created) if waiting else time.time()

    def _apply(self, entry: Entry) -> bool:
        """Act on one result, and return whether that finished its entry."""
        result = read_result(entry.fields)
        if result.status in ("not_mine", "feedback"):
            return self._feedback.handle(entry, result)

        def event(run: PlanRun, refusing: dict[str, str]) -> Transition:
            # The time that the result waited for a worker is not the agent's.
            now = time.time()
            return report(run, result, now, refusing, at=min(entry.created, now))

        plan = plan_id(result.delivery_id)
        if applied := bool(plan and self._plans.apply(plan, event, entry)):
            metrics.RESULTS.labels(result.status).inc()
        return applied
