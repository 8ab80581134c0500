"""Advances stored plans when an agent reports a result or a step times out. Any worker may advance any plan."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from redis import Redis

from shunter.errors import InvalidMessage
from shunter.plans.run import Transition, expire, plan_id, report
from shunter.serving import metrics
from shunter.serving.logs import log
from shunter.serving.publisher import Publisher, Rejected
from shunter.settings import Settings
from shunter.transport.keys import Keys
from shunter.transport.plan_store import due_plans, forget_timer, load_plan
from shunter.transport.stream_reader import Entry, oldest_entry
from shunter.transport.wire import read_result

_EXPIRED_AT_ONCE = 200


class Supervisor:
    """The handler of the result stream."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._keys = Keys(settings.prefix)
        self._publisher = Publisher(redis, settings)
        self._settler = self._publisher.settler

    def handle(self, entries: Sequence[Entry], overdue: bool) -> None:
        invalid, ignored = [], []
        for entry in entries:
            try:
                result = read_result(entry.fields)
            except InvalidMessage as error:
                invalid.append(Rejected(entry, "invalid", str(error)))
                continue
            plan = plan_id(result.delivery_id)
            if plan and self._advance(plan, partial(report, result=result, now=time.time()), entry):
                metrics.RESULTS.labels(result.status).inc()
            else:
                ignored.append(self._settler.dropped(entry))
        self._publisher.dead_letters(invalid)
        if dropped := sum(receipt.status == "ok" for receipt in self._settler.settle(ignored)):
            metrics.RESULTS.labels("ignored").inc(dropped)

    def tick(self) -> None:
        """Time out overdue steps, but none that fell due after the oldest unread result, which may be its answer."""
        waiting = oldest_entry(self._redis, self._keys.results)
        now = min(time.time(), waiting.created) if waiting else time.time()
        for plan in due_plans(self._redis, self._keys, now, _EXPIRED_AT_ONCE):
            try:
                self._advance(plan, partial(expire, now=time.time()), None)
            except InvalidMessage:
                log(logging.ERROR, "plan_unreadable", id=plan)
                forget_timer(self._redis, self._keys, plan)

    def _advance(self, plan: str, event: Callable[..., Transition], entry: Entry | None) -> bool:
        """Apply an event to a stored plan, retrying if another worker changes it. Return whether it had effect."""
        closed: dict[str, str] = {}
        while stored := load_plan(self._redis, self._keys, plan):
            run, revision = stored
            transition = event(run, closed=closed)
            if transition.run == run:
                return False
            [receipt] = self._settler.settle([self._settler.advanced(entry, transition, revision)])
            if receipt.queue:
                closed[receipt.queue] = f"{receipt.status}: {receipt.error}"
            elif receipt.status == "ok":
                self._publisher.count_transition(transition)
                return True
            elif receipt.status != "stale":
                return False
        if entry is None:
            forget_timer(self._redis, self._keys, plan)
        return False
