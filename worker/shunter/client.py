"""The producer's side: submit requests and wait for what becomes of them."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar
from uuid import uuid4

from shunter.errors import DeadLettered, ShunterError, WaitTimeout
from shunter.messages import Decision, Limits, Request, from_json
from shunter.plans.state import PlanRun
from shunter.settings import load_settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.plan_store import load_plan
from shunter.transport.submit import Submitter
from shunter.transport.traffic_sample import TrafficSample

T = TypeVar("T")

# Waiting polls, which survives a failover. The pause grows from the first to the second.
_PAUSES = (0.001, 0.05)
# The content of this many submitted requests is remembered, to tell their decisions from others under the same id.
_REMEMBERED = 10_000
_STILL_QUEUED = "The request still stands; `shunter status` shows whether workers are running."


class Client:
    """Arguments that are left out come from `SHUNTER_*`. Threads may share a client."""

    def __init__(self, redis_url: str | None = None, *, prefix: str | None = None, max_backlog: int | None = None):
        settings = load_settings(redis_url=redis_url, prefix=prefix, max_backlog=max_backlog)
        self._redis: Any = connect(settings)
        self._keys = Keys(settings.prefix)
        self._submitter = Submitter(self._redis, self._keys, settings.max_backlog)
        self._sample = TrafficSample(self._redis, settings)
        self._digests: OrderedDict[str, str] = OrderedDict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._redis.close()

    def submit(
        self,
        text: str,
        *,
        id: str | None = None,
        repo: str | None = None,
        budget: Limits | Mapping[str, float] | None = None,
        meta: Any = None,
    ) -> str:
        """Queue a request and return its id. Submitting the same request under the same id again is harmless."""
        limits: Any = dict(budget) if isinstance(budget, Mapping) else budget
        return self.submit_many([Request(id or "", text, repo, limits, meta)])[0]

    def submit_many(self, requests: Iterable[str | Request]) -> list[str]:
        """Queue texts or requests, and return their ids. If one is invalid or the backlog is full, none is queued."""
        if isinstance(requests, str):
            raise ShunterError("submit_many takes a list of texts; use submit for one")
        batch = list(map(_identified, requests))
        self._digests.update(self._submitter.submit(batch))
        while len(self._digests) > _REMEMBERED:
            self._digests.popitem(last=False)
        return [request.id for request in batch]

    def wait(self, id: str, timeout: float = 60) -> Decision:
        """The request's decision. Raises DeadLettered or WaitTimeout."""
        return _poll(lambda: self.decision(id), timeout, f"no decision for {id!r}")

    def wait_plan(self, id: str, timeout: float = 600) -> PlanRun:
        """The request's plan once it has ended, with its `status`, `cause`, `spent` and `steps`."""

        def ended() -> PlanRun | None:
            run = self.plan(id)
            if run is None and self.decision(id) and (run := self.plan(id)) is None:
                raise ShunterError(f"request {id!r} was delivered whole and has no plan; use wait")
            return run if run and run.status != "running" else None

        return _poll(ended, timeout, f"the plan of {id!r} did not end")

    def decision(self, id: str) -> Decision | None:
        """The request's decision, or None if it has none yet. Raises DeadLettered."""
        decision, death, claim = self._redis.mget(self._keys.outcome(id), self._keys.death(id), self._keys.claim(id))
        if claim and claim.decode() != self._digests.get(id, claim.decode()):
            raise DeadLettered(f"request {id!r} is a dead letter (id_conflict: that id belongs to another request)")
        if decision:
            return from_json(Decision, decision, "decision")
        if death:
            raise DeadLettered(f"request {id!r} is a dead letter ({death.decode()})")
        if claim:
            raise ShunterError(f"request {id!r} was delivered, but its decision is past SHUNTER_DECISION_TTL")
        return None

    def plan(self, id: str) -> PlanRun | None:
        """The request's plan as it stands, if it has one."""
        stored = load_plan(self._redis, self._keys, id)
        return stored[0] if stored else None

    def correct(self, text: str, scene: str | None) -> None:
        """Say which scene should have had a text, or None for no scene. `shunter learn` takes it in."""
        self._sample.correct(text, scene)

    def watch(self) -> Iterator[Decision]:
        """Every decision from now on. It takes nothing from any queue, and misses what is decided while it is away."""
        with self._redis.pubsub(ignore_subscribe_messages=True) as channel:
            channel.subscribe(self._keys.decisions)
            while True:
                if message := channel.get_message(timeout=1):
                    yield from_json(Decision, message["data"], "decision")


def _identified(request: str | Request) -> Request:
    if not isinstance(request, Request):
        return Request(uuid4().hex, request)
    return Request(request.id or uuid4().hex, request.text, request.repo, request.budget, request.meta)


def _poll(look: Callable[[], T | None], timeout: float, failure: str) -> T:
    give_up = time.monotonic() + timeout
    pause, longest = _PAUSES
    while (found := look()) is None:
        if time.monotonic() >= give_up:
            raise WaitTimeout(f"{failure} within {timeout:g} s. {_STILL_QUEUED}")
        time.sleep(pause)
        pause = min(pause * 1.3, longest)
    return found
