"""Finds what has become of a request, and makes sure that it is not another request with the same id."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from shunter.errors import DeadLettered, ShunterError, UnknownRequest, WaitTimeout
from shunter.messages import Decision, Request, from_json
from shunter.plans.state import PlanRun
from shunter.transport.answer_reader import AnswerReader
from shunter.transport.blocking_waits import BlockingWaits
from shunter.transport.feedback_sender import latest_decision
from shunter.transport.keys import Keys
from shunter.transport.plan_store import announced_ending, load_plan, with_artifacts

T = TypeVar("T")

# The catalogues and digests of this many submitted requests are kept, to notice when another has taken the same id.
_REMEMBERED = 10_000
# How long a command waits for the decision of a request that was submitted just before it.
_DECISION_SECONDS = 5
_STILL_QUEUED = "The request still stands; `shunter status` shows whether workers are running."


@dataclass(frozen=True, slots=True)
class Wait(Generic[T]):
    """What a caller waits for: how to `look` for it, the `keys` whose writing may bring it, and its `failure`."""

    look: Callable[[], T | None]
    keys: list[str]
    failure: str

    def timed_out(self, timeout: float) -> WaitTimeout:
        return WaitTimeout(f"{self.failure} within {timeout:g} s. {_STILL_QUEUED}")


class RequestLookup:
    """One client's view of decisions, plans and answers. Threads share it.

    Each `catalog` is the name of the catalogue that the id was sent to, "" for the unnamed one, or None for any.
    """

    def __init__(self, redis: Any, keys: Keys, waits: BlockingWaits) -> None:
        self._redis = redis
        self._keys = keys
        self._waits = waits
        self._submitted: OrderedDict[str, tuple[str, str]] = OrderedDict()

    def remember(self, batch: Iterable[Request], digests: Mapping[str, str]) -> None:
        """Note the requests that this client has submitted, with the digest of each by its id."""
        self._submitted.update({request.id: (request.catalog or "", digests[request.id]) for request in batch})
        while len(self._submitted) > _REMEMBERED:
            self._submitted.popitem(last=False)

    def decision(self, id: str, catalog: str | None) -> Decision | None:
        """Return the request's decision, or None if there is none yet. Raises as `Client.decision` does."""
        decision, death, claim = self._redis.mget(self._keys.outcome(id), self._keys.death(id), self._keys.claim(id))
        self._check_claim(id, catalog, claim)
        if decision:
            found = from_json(Decision, decision, "decision")
            check_catalog(found, catalog)
            return found
        if death:
            raise DeadLettered(f"request {id!r} is a dead letter ({death.decode()})")
        if claim:
            raise UnknownRequest(f"request {id!r} was delivered, but its decision is past SHUNTER_DECISION_TTL")
        return None

    def for_decision(self, id: str, catalog: str | None) -> Wait[Decision]:
        """Return the wait for a request's decision."""
        keys = [self._keys.claim(id), self._keys.death(id)]
        return Wait(lambda: self.decision(id, catalog), keys, f"no decision for {id!r}")

    def for_plan(self, id: str, catalog: str | None) -> Wait[PlanRun]:
        """Return the wait for the end of a request's plan."""
        keys = [self._keys.claim(id), self._keys.death(id), self._keys.plan(id)]
        return Wait(lambda: self._ended_plan(id, catalog), keys, f"the plan of {id!r} did not end")

    def wait(self, wait: Wait[T], timeout: float) -> T:
        """Block until there is what `wait` looks for, and return it. Raises WaitTimeout."""
        with closing(self._waits.changes(wait.keys, timeout)) as changes:
            for _ in changes:
                found = wait.look()
                if found is not None:
                    return found
        raise wait.timed_out(timeout)

    def answer_reader(self, id: str, catalog: str | None, after: str | None = None) -> AnswerReader:
        """Return a reader of the request's answer, from its start or from the position `after`."""
        return AnswerReader(
            self._redis,
            Keys(self._keys.prefix, catalog or None),
            id,
            after,
            partial(self.decision, id, catalog or ""),
        )

    def _ended_plan(self, id: str, catalog: str | None) -> PlanRun | None:
        """Return the request's plan if it has ended, or None if it is yet to. Raises as `wait_plan` does."""
        run = self.own_plan(id, catalog)
        if run is None:
            try:
                decision = self.decision(id, catalog)
                if decision is None:
                    return None
            except UnknownRequest:
                decision = None
            # The request may have been decided between the two reads.
            run = self.own_plan(id, catalog)
            if run is None:
                raise self._why_no_plan(id, decision)
        return with_artifacts(self._redis, self._keys, run) if run.ended else None

    def own_plan(self, id: str, catalog: str | None) -> PlanRun | None:
        """Return the stored plan with this id, if any. Raises DeadLettered if it is another request's."""
        stored = load_plan(self._redis, self._keys, id)
        if stored is None:
            return None
        if id in self._submitted:
            self._check_claim(id, catalog, self._redis.get(self._keys.claim(id)))
        check_catalog(stored[0].decision, catalog)
        return stored[0]

    def _check_claim(self, id: str, catalog: str | None, claim: bytes | None) -> None:
        """Raise DeadLettered if this client sent the id to the catalogue, but another request was decided under it."""
        sent_to, digest = self._submitted.get(id, (None, None))
        if claim and digest and catalog in (None, sent_to) and claim.decode() != digest:
            raise _id_conflict(id)

    def _why_no_plan(self, id: str, decision: Decision | None) -> ShunterError:
        if decision and not decision.plan:
            return ShunterError(f"request {id!r} was delivered whole and has no plan; use wait")
        if ending := announced_ending(self._redis, self._keys, id):
            status, cause = ending
            how = f"{status} ({cause})" if cause else status
            return UnknownRequest(f"the plan of {id!r} ended as {how}, and has expired; see SHUNTER_PLAN_TTL")
        return UnknownRequest(f"request {id!r} was decided, but any plan that it had has expired; see SHUNTER_PLAN_TTL")

    def await_own_request(self, id: str, catalog: str | None) -> None:
        """Wait briefly for a request that this client submitted. Raises DeadLettered if the id is another's."""
        if id in self._submitted and not self.own_plan(id, catalog):
            with suppress(WaitTimeout, UnknownRequest):
                self.wait(self.for_decision(id, catalog), _DECISION_SECONDS)
        if catalog is not None:
            self.require_catalog(id, catalog)

    def require_catalog(self, id: str, catalog: str) -> None:
        """Raise DeadLettered if the decision or the plan that is stored under an id is another catalogue's."""
        decision = latest_decision(self._redis, self._keys, id)
        if decision:
            check_catalog(decision, catalog)
        stored = load_plan(self._redis, self._keys, id)
        if stored:
            check_catalog(stored[0].decision, catalog)


def check_catalog(decision: Decision, catalog: str | None) -> None:
    """Raise DeadLettered if a decision is not that catalogue's."""
    if catalog is not None and catalog != (decision.catalog_name or ""):
        raise _id_conflict(decision.id)


def _id_conflict(id: str) -> DeadLettered:
    return DeadLettered(f"request {id!r} is a dead letter (id_conflict: that id belongs to another request)")
