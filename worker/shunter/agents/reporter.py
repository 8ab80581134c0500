"""The kit's contact with the supervisor while a step is being worked on: progress reports, and reading its plan."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Lock, Thread
from typing import Any

from redis import Redis, RedisError

from shunter.agents.job import Job
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Artifact, Budget, Decision, Result
from shunter.plans.artifacts import is_reference, with_contents
from shunter.plans.attempts import find_attempt, why_unwanted
from shunter.plans.state import PlanRun
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.keys import Keys
from shunter.transport.mail_store import MailStore
from shunter.transport.plan_store import load_contents, parse_plan
from shunter.transport.reply_writer import AnswerStore
from shunter.transport.wire import result_fields

log = logging.getLogger(__name__)

# How often the background thread looks for something to report. A job that is over sooner sends only its result.
_TICK_SECONDS = 0.1
# Each report rewrites the plan, so these are the least seconds between two: with a note, and with only new usage.
_NOTE_SECONDS, _USAGE_SECONDS = 0.02, 0.5
# The kit keeps a step alive for this long after its handler last called `progress` or `spend`. That covers a slow
# model call. After it, the handler may have hung, so the step is left to time out and be retried.
KEEP_ALIVE_SECONDS = 60


class StepLink:
    """Connects one job to the supervisor. If Redis cannot be reached, the job carries on."""

    def __init__(self, redis: Redis, keys: Keys, decision: Decision) -> None:
        assert decision.step
        self._redis: Any = redis
        self._keys, self._decision, self._step = keys, decision, decision.step
        self._stored: tuple[bytes, PlanRun] | None = None
        self._note: str | None = None
        self._sent_usage: Budget | None = None
        self._sent_at, self._active_at = -float("inf"), time.monotonic()
        self._sending = Lock()

    @property
    def takes_progress(self) -> bool:
        """Whether the supervisor reads progress reports. That of version 0.1, which gave no `timeout`, does not."""
        return self._step.reports and self._step.timeout is not None

    def why_unwanted(self, started: bool) -> str | None:
        """Return why the step should be dropped, or None if it is wanted or its plan cannot be read."""
        try:
            run = self._read_plan()
        except (RedisError, InvalidMessage):
            return None
        if run is None:
            return "its plan has ended and expired" if self.takes_progress else None
        return why_unwanted(run, self._decision.delivery_id, started)

    def earlier_usage(self) -> Budget:
        """Return what an agent that died holding this message had reported, as of the last read of the plan."""
        found = find_attempt(self._stored[1], self._decision.delivery_id) if self._stored else None
        if found is None or found[1].reported is None or found[1].taken is None:
            return Budget()
        return replace(found[1].usage, seconds=max(time.time() - found[1].taken, found[1].usage.seconds))

    def record_activity(self, usage: Budget, note: str | None) -> None:
        """Note that the handler called `spend` or, with a `note`, `progress`, which is reported at once."""
        self._active_at = time.monotonic()
        if note is not None:
            self._note = note
            self.report_if_due(usage)

    def report_if_due(self, usage: Budget) -> None:
        """Send a progress report if there is news, or if the step needs one to stay alive."""
        with self._sending, suppress(RedisError):
            if self.takes_progress and self._is_due(counts := replace(usage, seconds=0)):
                note, now = self._note, time.monotonic()
                report = Result(self._decision.delivery_id, "progress", usage, detail=note)
                self._redis.xadd(self._keys.results, result_fields(report))
                self._sent_usage, self._sent_at = counts, now
                if self._note is note:
                    self._note = None

    def fetch(self, artifacts: Sequence[Artifact]) -> tuple[Artifact, ...]:
        """Return the artifacts with the content of the large ones. Raises ShunterError if some has expired."""
        filled = with_contents(artifacts, load_contents(self._redis, self._keys, self._decision.id, artifacts))
        if any(map(is_reference, filled)):
            raise ShunterError(f"the artifacts of {self._decision.id!r} have expired; see SHUNTER_PLAN_TTL")
        return filled

    def _is_due(self, counts: Budget) -> bool:
        now = time.monotonic()
        since = now - self._sent_at
        if self._note is not None:
            return since >= _NOTE_SECONDS
        if counts != self._sent_usage and since >= _USAGE_SECONDS:
            return True
        assert self._step.timeout is not None
        return (
            since >= min(self._step.timeout / 3, KEEP_ALIVE_SECONDS) > 0 and now - self._active_at < KEEP_ALIVE_SECONDS
        )

    def _read_plan(self) -> PlanRun | None:
        stored = self._redis.get(self._keys.plan(self._decision.id))
        if stored is None:
            return None
        if self._stored is None or self._stored[0] != stored:
            self._stored = stored, parse_plan(stored)
        return self._stored[1]


class StepReporter:
    """Makes jobs, and reports the progress of all those under way from one background thread."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys
        self.answers = AnswerStore(redis, keys)
        self._under_way: dict[StepLink, Job] = {}
        self._thread: Thread | None = None
        self._lock = Lock()

    @contextmanager
    def job(self, decision: Decision) -> Iterator[Job | None]:
        """Yield the job for a message, or None if the message is a step that is no longer wanted."""
        conversations = ConversationStore(self._redis, Keys(self._keys.prefix, decision.catalog_name))
        mails = MailStore(self._redis, self._keys)
        if decision.step is None:
            yield Job(decision, None, conversations, mails, self.answers)
            return
        link = StepLink(self._redis, self._keys, decision)
        if why := link.why_unwanted(started=False):
            log.warning("skipping %r: %s", decision.delivery_id, why)
            yield None
            return
        job = Job(decision, link, conversations, mails, self.answers)
        with self._lock:
            self._under_way[link] = job
            if self._thread is None:
                self._thread = Thread(target=self._report_while_busy, name="progress", daemon=True)
                self._thread.start()
        try:
            yield job
        finally:
            with self._lock:
                del self._under_way[link]

    def _report_while_busy(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if not (jobs := list(self._under_way.items())):
                    self._thread = None
                    return
            for link, job in jobs:
                if job.elapsed >= _TICK_SECONDS:
                    link.report_if_due(job.usage)
