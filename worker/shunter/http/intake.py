"""Storing what the HTTP API is sent. It remembers nothing, so any gateway can answer for any request."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from shunter.errors import InvalidMessage
from shunter.http.bodies import Submission
from shunter.messages import Request, Result
from shunter.plans.attempts import plan_id, request_id, why_unwanted
from shunter.settings import Settings
from shunter.transport.batcher import Batcher
from shunter.transport.bundle_registry import BundleRegistry, catalog_names
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.plan_store import load_plan
from shunter.transport.reply_writer import AnswerStore
from shunter.transport.submit import Submitter
from shunter.transport.wire import content_digest, result_fields


class IdConflict(InvalidMessage):
    """A request's id was used for another request."""


class Intake:
    """Adds requests and results to their streams. Requests that arrive together share a round trip."""

    def __init__(self, settings: Settings) -> None:
        self._redis: Any = connect(settings)
        self._keys = Keys(settings.prefix)
        self._submitter = Submitter(self._redis, settings)
        self._answers = AnswerStore(self._redis, self._keys)
        self._store = Batcher(self._store_all)

    async def submit(self, submission: Submission) -> bool:
        """Store all of the requests or none, and return whether a named catalogue may be sent one of their ids too.

        Raises BacklogFull, or IdConflict if a decided request has the id.
        """
        [shares_ids] = await self._store([submission])
        return shares_ids

    async def check_ids(self, submission: Submission) -> None:
        """Raise IdConflict if another request was decided under an id that the caller chose."""
        if submission.named:
            await asyncio.to_thread(self._check_ids, submission.named)

    async def report(self, result: Result) -> None:
        """Store an agent's result for the workers."""
        await asyncio.to_thread(self._redis.xadd, self._keys.results, result_fields(result))

    async def add_reply(self, entry: Mapping[str, str]) -> bool:
        """Add an agent's entry to an answer, and return whether Redis keeps that answer."""
        return await asyncio.to_thread(self._answers.add, request_id(entry["delivery_id"]), entry)

    async def catalogs(self) -> list[str | None]:
        """Return the names of the published catalogues, with None for the unnamed one."""

        def read() -> list[str | None]:
            unnamed = [None] if BundleRegistry(self._redis, self._keys).current() else []
            return [*unnamed, *catalog_names(self._redis, self._keys)]

        return await asyncio.to_thread(read)

    async def why_stop(self, delivery_id: str) -> str | None:
        """Return why an agent should stop work on a step, such as a cancelled plan, or None if it should go on."""
        if (plan := plan_id(delivery_id)) is None:
            return None
        stored = await asyncio.to_thread(load_plan, self._redis, self._keys, plan)
        return why_unwanted(stored[0], delivery_id, started=True) if stored else "its plan has ended and expired"

    async def ping(self) -> None:
        """Raise one of redis-py's errors unless Redis answers."""
        await asyncio.to_thread(self._redis.ping)

    def _store_all(self, submissions: list[Submission]) -> list[bool]:
        named = [request for submission in submissions for request in submission.named]
        self._check_ids(named)
        has_named_catalogs = bool(named and self._redis.exists(self._keys.catalog_names))
        self._submitter.submit([request for submission in submissions for request in submission.requests])
        return [has_named_catalogs and bool(submission.named) for submission in submissions]

    def _check_ids(self, requests: Sequence[Request]) -> None:
        claims = self._redis.mget([self._keys.claim(request.id) for request in requests]) if requests else []
        for request, claim in zip(requests, claims, strict=True):
            if claim and claim.decode() != content_digest(request):
                raise IdConflict(f"id_conflict: the id {request.id!r} was used for a request with other content")
