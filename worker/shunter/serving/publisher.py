"""Publishes decisions and dead letters, and updates the metrics for those that Redis accepted."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from redis import Redis

from shunter.catalog.model import Catalog
from shunter.errors import InvalidMessage, UnknownCatalog
from shunter.layers.context.conversation import Conversation
from shunter.layers.split.greetings import may_follow_up
from shunter.messages import Decision, Request
from shunter.plans.run import Transition, begin
from shunter.serving import metrics
from shunter.serving.logs import log
from shunter.serving.recent_traffic import recent_traffic
from shunter.serving.spans import end_routing_span
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample
from shunter.transport.conversation_store import TurnUpdate
from shunter.transport.plan_control import PLAN_FAILED
from shunter.transport.settlement import Receipt, Settler
from shunter.transport.stream_reader import Entry
from shunter.transport.traffic_sample import TrafficSample


@dataclass(frozen=True, slots=True)
class Decided:
    """A request with its decision. `entry` is None if the request came as a Celery task.

    A turn of a conversation also has the conversation before it, and its next state.
    """

    entry: Entry | None
    request: Request
    decision: Decision
    before: Conversation = field(default_factory=Conversation)
    turn: TurnUpdate | None = None

    @property
    def stands_alone(self) -> bool:
        """Whether the decision's text means the same without its conversation, so that it can be learned."""
        if self.decision.clarification:
            return not may_follow_up(turn.text for turn in self.before.turns[:-1])
        return not self.before.turns


class Rejected(NamedTuple):
    """A message that is to become a dead letter, and why."""

    message: Entry | Request
    cause: str
    error: str

    @classmethod
    def invalid(cls, message: Entry | Request, error: InvalidMessage) -> "Rejected":
        """Return the rejection of a message that is malformed, or that names a catalogue which is not in service."""
        return cls(message, "unknown_catalog" if isinstance(error, UnknownCatalog) else "invalid", str(error))


class Publisher:
    """Turns decisions and failures into settlements, runs them and counts the outcome."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self.settler = Settler(redis, settings)
        self._redis, self._settings = redis, settings
        self._samples: dict[str | None, tuple[TrafficSample, AuditSample]] = {}
        self._shadow = settings.shadow

    def publish(self, batch: Sequence[Decided], catalog: Catalog) -> list[Receipt]:
        """Deliver one catalogue's decisions in one call. One that Redis refuses is a dead letter; the rest carry on."""
        now = time.time()
        plans = [begin(item.decision, catalog, now) if item.decision.plan else None for item in batch]
        settlements = []
        for item, plan in zip(batch, plans, strict=True):
            target = plan or catalog.destination(item.decision.scene, meta=item.decision.meta)
            settlements.append(self.settler.decided(item.entry, item.request, item.decision, target, catalog.redactor))
            settlements[-1].turn = item.turn
            if item.before.waiting:
                self.settler.end_wait(settlements[-1], item.decision, item.before.waiting, catalog.config.fallback)
        receipts = self.settler.settle(settlements)
        published = []
        for item, plan, receipt in zip(batch, plans, receipts, strict=True):
            end_routing_span(item.decision, receipt)
            if receipt.status == "ok":
                published.append(item)
                self._count(item, plan)
            elif receipt.status == "duplicate":
                metrics.DUPLICATES.inc()
        self.dead_letters(
            [
                Rejected(item.entry or item.request, receipt.status, receipt.error)
                for item, receipt in zip(batch, receipts, strict=True)
                if receipt.refused
            ]
        )
        # A sample would read a request that was left unread because it may stall a worker.
        if read := [item for item in published if (item.decision.reason, item.decision.read) != ("deadline", "")]:
            self._record(read, catalog)
        return receipts

    def _record(self, published: Sequence[Decided], catalog: Catalog) -> None:
        """Offer decisions to the samples of their catalogue."""
        if (name := published[0].decision.catalog_name) not in self._samples:
            settings = self._settings.for_catalog(name)
            self._samples[name] = TrafficSample(self._redis, settings), AuditSample(self._redis, settings)
        sample, audit_sample = self._samples[name]
        sample.record([item.decision for item in published if item.stands_alone], catalog)
        # A clarified request was offered when it got its question, and its scene says nothing about the gate.
        judged = [item for item in published if not item.decision.clarification]
        decisions = [item.decision for item in judged]
        histories = [item.before.turns for item in judged]
        recent_traffic[name].record(decisions, histories)
        audit_sample.record(decisions, catalog.config.max_error, histories, catalog.redactor)

    def dead_letter(self, message: Entry | Request, cause: str, error: str) -> None:
        """Make a dead letter of a message, unless another worker has finished it."""
        self.dead_letters([Rejected(message, cause, error)])

    def dead_letters(self, rejected: Sequence[Rejected]) -> None:
        """Make dead letters of several messages in one round trip."""
        receipts = self.settler.settle([self.settler.dead(*each) for each in rejected])
        for (message, cause, error), receipt in zip(rejected, receipts, strict=True):
            if receipt.status == "ok":
                metrics.DEAD_LETTERS.labels(cause).inc()
                request_id = message.request_id if isinstance(message, Entry) else message.id
                log(logging.WARNING, "dead_letter", id=request_id, cause=cause, error=error)

    def count_transition(self, transition: Transition) -> None:
        """Count the steps that a stored transition released, its usage, its escalation, and the plan if it ends."""
        run, catalog = transition.run, transition.run.decision.catalog_name
        for release in transition.releases:
            retried = release.decision.step and release.decision.step.attempt > 1
            metrics.STEPS.of(catalog, "retry" if retried else "first").inc()
        metrics.count_spend(transition.previous, run)
        if run.decision.topology and transition.previous and run.escalations != transition.previous.escalations:
            metrics.ESCALATIONS.of(catalog, run.escalations[0], run.decision.topology.name).inc()
        if transition.ends:
            metrics.PLANS.of(catalog, run.status).inc()
            if run.status in ("failed", "halted"):
                metrics.DEAD_LETTERS.labels(PLAN_FAILED).inc()
            log(logging.DEBUG if run.status == "done" else logging.WARNING, "plan_ended", id=run.id, status=run.status)

    def _count(self, item: Decided, plan: Transition | None) -> None:
        decision = item.decision
        metrics.count_decision(decision, item.entry.created if item.entry else None)
        log(
            logging.DEBUG, "decided", id=decision.id, layer=decision.layer, scene=decision.scene, reason=decision.reason
        )
        if decision.question:
            metrics.QUESTIONS.of(decision.catalog_name, "asked").inc()
        elif item.before.waiting:
            metrics.QUESTIONS.of(decision.catalog_name, "answered" if decision.clarification else "dismissed").inc()
        if plan and not self._shadow:
            self.count_transition(plan)
