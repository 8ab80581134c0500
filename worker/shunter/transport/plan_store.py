"""Reading stored plans. They are written only by settle.lua."""

import hashlib
from typing import Any

from redis import Redis

from shunter.messages import from_json
from shunter.plans.run import PlanRun
from shunter.transport.keys import Keys


def load_plan(redis: Redis, keys: Keys, plan_id: str) -> tuple[PlanRun, str] | None:
    """Return a plan and the hash of its stored state, or None. settle.lua uses the hash to detect a later change."""
    stored: Any = redis.get(keys.plan(plan_id))
    if stored is None:
        return None
    return from_json(PlanRun, stored, "plan"), hashlib.sha1(stored, usedforsecurity=False).hexdigest()


def due_plans(redis: Redis, keys: Keys, now: float, count: int) -> list[str]:
    """Return the ids of up to `count` plans that have a step past its time limit."""
    due: Any = redis.zrangebyscore(keys.due_plans, "-inf", now, 0, count)
    return [plan_id.decode() for plan_id in due]


def forget_timer(redis: Redis, keys: Keys, plan_id: str) -> None:
    """Stop checking a plan for timeouts. This is for a plan whose state was deleted or damaged."""
    redis.zrem(keys.due_plans, plan_id)
