"""Keeps the changes that code requests led to, for `shunter calibrate --repo`."""

import logging
from collections.abc import Iterable
from typing import Any

import pydantic_core
from redis import Redis, RedisError

from shunter.catalog.model import Row
from shunter.errors import InvalidMessage
from shunter.messages import Decision, Outcome, from_json, to_json
from shunter.origin import origin_of
from shunter.plans.state import PlanRun
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.published_redactor import published_redactor

log = logging.getLogger(__name__)

# The newest outcomes that are kept for each repository, and the most text and files that one holds.
KEPT, MAX_CHARACTERS, MAX_FILES, MAX_PATH = 2000, 12_000, 1000, 1000


def record_outcome(redis: Redis, keys: Keys, decision: Decision, files: Iterable[str], lines: int | None) -> None:
    """Store what was changed for a request. Raises InvalidMessage if it had no repository or a value is bad."""
    if decision.repo is None:
        raise InvalidMessage(f"request {decision.id!r} is not about a repository, so it has no outcome")
    keys = Keys(keys.prefix, decision.catalog_name)
    masked = Row(text=decision.text, scene=None, subject=decision.subject).masked(published_redactor(redis, keys))
    text = "\n".join(filter(None, [masked.subject, masked.text]))[:MAX_CHARACTERS]
    fields = {"id": decision.id, "repo": decision.repo, "text": text, "files": files, "lines": lines}
    outcome = from_json(Outcome, pydantic_core.to_json(fields, fallback=str), "outcome")
    if not 0 < len(outcome.files) <= MAX_FILES or not all(0 < len(path.strip()) <= MAX_PATH for path in outcome.files):
        raise InvalidMessage(f"files must list from 1 to {MAX_FILES:,} paths, relative to the repository")
    origin = " ".join(origin_of(decision.id, decision.conversation, decision.meta))
    redis.xadd(
        _key(keys, outcome.repo), {"outcome": to_json(outcome), "origin": origin}, maxlen=KEPT, approximate=False
    )


def record_plan_outcome(redis: Redis, keys: Keys, run: PlanRun) -> None:
    """Store the sum of what the agents of a finished plan say that they changed, if they said anything."""
    steps = [state for state in run.steps if state.files]
    if steps and run.decision.repo:
        files = sorted({path for state in steps for path in state.files})
        lines = None if any(state.lines is None for state in steps) else sum(state.lines or 0 for state in steps)
        try:
            record_outcome(redis, keys, run.decision, files, lines)
        except InvalidMessage as error:
            log.warning("The outcome of %r is not kept: %s", run.id, error)


def read_outcomes(settings: Settings, repo: str) -> list[Outcome]:
    """Return each request's last reported outcome, oldest first. If Redis is out of reach, say so and return none."""
    try:
        with connect(settings, retries=0) as redis:
            entries: Any = redis.xrange(_key(Keys(settings.prefix, settings.catalog_name), repo))
    except RedisError as error:
        log.info("Reported outcomes are left out, as Redis cannot be read (%s).", type(error).__name__)
        return []
    outcomes = (from_json(Outcome, fields[b"outcome"], "outcome") for _, fields in entries)
    return list({outcome.id: outcome for outcome in outcomes}.values())


def _key(keys: Keys, repo: str) -> str:
    return keys.catalog_key("changes", repo)
