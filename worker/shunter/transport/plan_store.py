"""Reading stored plans and their large artifacts. They are written only by settle.lua."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from redis import Redis

from shunter.messages import Artifact, from_json
from shunter.migrations.plan import upgrade_plan
from shunter.plans.artifacts import is_reference, with_contents
from shunter.plans.state import PlanRun
from shunter.transport.keys import Keys

_PAGE = 1000


def parse_plan(stored: bytes) -> PlanRun:
    """Return the plan that this or an earlier release stored. Raises InvalidMessage if it is damaged."""
    return from_json(PlanRun, upgrade_plan(stored), "plan")


def load_plan(redis: Redis, keys: Keys, plan_id: str) -> tuple[PlanRun, str] | None:
    """Return a plan and the hash of its stored state, or None. settle.lua uses the hash to detect a later change."""
    stored: Any = redis.get(keys.plan(plan_id))
    if stored is None:
        return None
    return parse_plan(stored), hashlib.sha1(stored, usedforsecurity=False).hexdigest()


def load_contents(redis: Redis, keys: Keys, plan_id: str, artifacts: Iterable[Artifact]) -> dict[str, str]:
    """Return the stored content of those artifacts that are references, by hash."""
    digests = list({artifact.sha256 for artifact in artifacts if is_reference(artifact)})
    found: Any = redis.hmget(keys.artifacts(plan_id), digests) if digests else []
    return {digest: content.decode() for digest, content in zip(digests, found, strict=True) if content is not None}


def with_artifacts(redis: Redis, keys: Keys, run: PlanRun, unstored: dict[str, str] | None = None) -> PlanRun:
    """Return the plan with the content of all of its artifacts. `unstored` has any that is not in Redis yet."""
    artifacts = (artifact for state in run.steps for artifact in state.artifacts)
    contents = load_contents(redis, keys, run.id, artifacts) | (unstored or {})
    return replace(run, steps=tuple(replace(s, artifacts=with_contents(s.artifacts, contents)) for s in run.steps))


def unfinished_plans(redis: Redis, keys: Keys, limit: int) -> list[PlanRun]:
    """Return up to `limit` plans that have not ended, starting with those that await approval."""
    ids: Any = redis.zrevrange(keys.due_plans, 0, limit - 1)
    states: Any = redis.mget([keys.plan(plan_id.decode()) for plan_id in ids]) if ids else []
    return [run for run in map(parse_plan, filter(None, states)) if not run.ended]


def awaiting_approval(redis: Redis, keys: Keys) -> int:
    """Return how many plans have nothing to wait for but approval."""
    count: Any = redis.zcount(keys.due_plans, "+inf", "+inf")
    return int(count)


def announced_ending(redis: Any, keys: Keys, plan_id: str) -> tuple[str, str] | None:
    """Return the status and the cause with which a plan last ended, if the stream of ended plans still has them."""
    before = "+"
    while page := redis.xrevrange(keys.ended_plans, before, "-", _PAGE):
        for _, fields in page:
            if fields[b"id"].decode() == plan_id:
                return fields[b"status"].decode(), fields[b"cause"].decode()
        before = f"({page[-1][0].decode()}"
    return None


def due_plans(redis: Redis, keys: Keys, now: float, count: int) -> list[str]:
    """Return the ids of up to `count` plans that have a step that is due."""
    due: Any = redis.zrangebyscore(keys.due_plans, "-inf", now, 0, count)
    return [plan_id.decode() for plan_id in due]


def forget_timer(redis: Redis, keys: Keys, plan_id: str) -> None:
    """Stop checking a plan for timeouts. This is for a plan whose state was deleted or damaged."""
    redis.zrem(keys.due_plans, plan_id)
