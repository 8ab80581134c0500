"""Applies a person's commands to stored plans: cancel, approve and replay. They work while no worker runs."""

import time
from collections.abc import Callable
from typing import Any

from redis import Redis

from shunter.errors import UnknownRequest
from shunter.messages import Limits, to_json
from shunter.plans import control
from shunter.plans.run import Transition
from shunter.plans.state import PlanRun
from shunter.settings import Settings
from shunter.transport.keys import Keys
from shunter.transport.plan_store import load_plan, parse_plan
from shunter.transport.settlement import Failure, Settler
from shunter.transport.stream_reader import Entry

# The cause of the dead letter that a failed or halted plan leaves.
PLAN_FAILED = "plan_failed"


def plan_failure(run: PlanRun) -> Failure:
    """Return the dead letter for a plan. It holds the whole state, so it can be replayed after the plan expires."""
    fields = ("id", run.id, "text", run.decision.text, "plan", to_json(run).decode())
    return Failure(PLAN_FAILED, str(run.cause), "plans", fields=fields)


def take_uncounted_endings(redis: Redis, keys: Keys, count: int) -> list[tuple[str | None, str]]:
    """Remove and return the catalogue's name and the status of up to `count` plans that commands ended."""
    endings: Any = redis.lpop(keys.uncounted_endings, count) or []
    return [(catalog or None, status) for status, _, catalog in (ending.decode().partition(" ") for ending in endings)]


class PlanControl:
    """Changes the state of a plan. A worker then sends any steps that the change made ready."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis, self._keys = redis, Keys(settings.prefix)
        self._settler = Settler(redis, settings)

    def cancel(self, plan_id: str) -> PlanRun:
        """Cancel a plan and return it. Raises UnknownRequest, or ShunterError if it has ended in another way."""
        return self._change(plan_id, control.cancel)

    def approve(self, plan_id: str, budget: Limits | None) -> PlanRun:
        """Approve a plan and return it. Raises UnknownRequest, or ShunterError as `control.approve` does."""
        return self._change(plan_id, lambda run: control.approve(run, time.time(), budget))

    def replay(self, letter: Entry) -> bool:
        """Run the plan in a dead letter again, and delete the letter. Return False if someone else was first."""
        failed = parse_plan(letter.fields[b"plan"])
        while True:
            stored, revision = load_plan(self._redis, self._keys, failed.id) or (None, None)
            if stored and stored.decision.text == failed.decision.text and stored.status not in ("failed", "halted"):
                # Feedback has sent the request elsewhere since.
                settlement = self._settler.dropped(letter)
            else:
                # The stored state also has the usage that was reported after the plan failed.
                latest = stored if stored and stored.decision == failed.decision else None
                replayed = Transition(control.replay(latest or failed, time.time()), previous=latest)
                settlement = self._settler.advanced(letter, replayed, revision if latest else None)
            [receipt] = self._settler.settle([settlement])
            if receipt.status != "stale":
                return receipt.status == "ok"

    def _change(self, plan_id: str, change: Callable[[PlanRun], PlanRun]) -> PlanRun:
        while stored := load_plan(self._redis, self._keys, plan_id):
            run, revision = stored
            if (changed := change(run)) == run:
                return run
            settlement = self._settler.advanced(None, Transition(changed, previous=run), revision)
            if self._settler.settle([settlement])[0].status == "ok":
                if changed.ended:
                    # Only workers have metrics.
                    ending = f"{changed.status} {changed.decision.catalog_name or ''}"
                    self._redis.rpush(self._keys.uncounted_endings, ending)
                return changed
        raise UnknownRequest(
            f"{plan_id!r} has no plan: the request is not decided yet, was delivered without one, or has expired"
        )
