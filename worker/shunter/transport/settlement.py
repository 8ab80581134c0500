"""Settlements. A settlement is all the writes that finish one message, and settle.lua makes them atomically."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson
from redis import Redis

from shunter.catalog.redaction import Redactor
from shunter.catalog.section import Destination
from shunter.deliveries.registry import find_delivery
from shunter.errors import ShunterError
from shunter.messages import Decision, Request, adapter, agent_json, to_json
from shunter.plans.misrouted import reroutes_between
from shunter.plans.run import Transition
from shunter.settings import Settings
from shunter.transport.answer_updates import AnswerUpdate, decision_entry, plan_entry
from shunter.transport.connection import load_script
from shunter.transport.conversation_store import TurnUpdate
from shunter.transport.failed_messages import failed_key
from shunter.transport.history_record import decision_record, ending_record
from shunter.transport.keys import GROUP, Keys
from shunter.transport.published_redactor import published_redactor
from shunter.transport.stream_reader import Entry
from shunter.transport.traffic_sample import CorrectionEntry
from shunter.transport.waiting_requests import WaitEnd, WaitingRequest, WaitStart, unanswered
from shunter.transport.wire import content_digest, flat_fields

Status = Literal["ok", "duplicate", "gone", "stale", "id_conflict", "undeliverable", "queue_full"]

# Enough for a reader that is minutes behind, at a few tens of megabytes.
SHADOW_LENGTH = 50_000
ENDED_PLANS_LENGTH = 100_000


@dataclass(slots=True)
class OutboxAddress:
    """Where a message in the outbox is to go: a hash that names its server, its destination as JSON, and its id."""

    endpoint: str
    destination: str
    delivery_id: str


@dataclass(slots=True)
class Push:
    """One message for one queue.

    Attributes:
        queue: The queue's name, as the catalogue gives it.
        key: The Redis key that `command` writes to.
        type: The Redis type that the key must have, if it exists.
        length_command: The command that counts the queue's messages, or None if no limit applies to it.
        command: The Redis command and its arguments. An argument that is None is replaced by the settlement's
            `decision`, so that the decision travels to Redis only once.
        refusal: Why the delivery cannot carry this message, if it cannot.
        urgent_first: Whether urgent messages pass others on this queue.
        urgent: Whether this message is urgent.
        conversation: A hash of the message's conversation, within which order is kept.
        outbox: For an agent outside Redis, its address. `command` then holds only the decision.
    """

    queue: str
    key: str
    type: str
    length_command: str | None
    command: Sequence[str | None]
    refusal: str | None = None
    urgent_first: bool = False
    urgent: bool = False
    conversation: str | None = None
    outbox: OutboxAddress | None = None


@dataclass(slots=True)
class PlanUpdate:
    """A plan's next state.

    Attributes:
        id: The plan's id.
        key: Where the state is stored.
        run: The state, as JSON.
        previous: The hash that the stored state must still have, or None for a new plan.
        due: When the plan next times out, or None if it has ended.
        announcement: For a plan that ends now, the fields of its entry on the stream of ended plans.
        artifacts_key: Where the plan's large artifacts are stored.
        contents: The large artifacts to add there, by hash.
    """

    id: str
    key: str
    run: str
    previous: str | None
    due: str | None = None
    announcement: Sequence[str] = ()
    artifacts_key: str = ""
    contents: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Failure:
    """Why a message becomes a dead letter.

    Attributes:
        cause: One of a fixed set of causes.
        error: The details, for a person to read.
        source: The stream that a replay returns the message to, without the prefix.
        notice: The key that tells a waiting client of the failure.
        fields: The message's field names and values in turn, if they are not to be copied from its stream entry.
    """

    cause: str
    error: str
    source: str
    notice: str | None = None
    fields: Sequence[str] = ()


@dataclass(slots=True)
class Settlement:
    """The writes that finish one message. Either all are made or none is.

    Attributes:
        stream: The stream that the message came from, if it came from one.
        entry: The id of its entry, which is deleted. If it no longer exists, nothing is written.
        decision: The decision, as JSON.
        outcome: The key under which the decision is kept for `wait`.
        kept: The decision as it is kept there: without the fields that have their default value.
        claim: The key that records that the request's id has been used.
        digest: The hash of the request's content, which is stored under `claim`.
        pushes: The messages for agents.
        plan: The plan to store.
        dead: The dead letter to make.
        turn: The next state of the request's conversation.
        correction: The correction that feedback gave.
        history: The records to add to the history.
        answer: The entries to add to the request's answer, if its producer wants one.
        wait_start: The request to keep until its user answers a question.
        wait_end: The waiting request to remove.
    """

    stream: str | None = None
    entry: str | None = None
    decision: str | None = None
    outcome: str | None = None
    kept: str | None = None
    claim: str | None = None
    digest: str | None = None
    pushes: Sequence[Push] = ()
    plan: PlanUpdate | None = None
    dead: Failure | None = None
    turn: TurnUpdate | None = None
    correction: CorrectionEntry | None = None
    history: Sequence[str] = ()
    answer: AnswerUpdate | None = None
    wait_start: WaitStart | None = None
    wait_end: WaitEnd | None = None


@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of a settlement.

    Attributes:
        status: `ok` if it was written. `gone` means that another worker finished the entry first, and `stale` that
            the plan or the conversation changed first. `duplicate` means that the same request was decided before.
        error: The reason for a refusal.
        queue: The queue that refused a message, if one did.
    """

    status: Status
    error: str
    queue: str | None = None

    @property
    def refused(self) -> bool:
        """Whether the message cannot be delivered, so that the caller should make it a dead letter."""
        return self.status in ("id_conflict", "undeliverable", "queue_full")


class Settler:
    """Builds settlements and runs them."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._settings = settings
        self._keys = keys = Keys(settings.prefix)
        self._script = load_script(redis, "settle")
        self._config = orjson.dumps(
            settings.model_dump(include={"id_ttl", "decision_ttl", "plan_ttl", "max_queue_depth"})
            | {"group": GROUP, "history": keys.history, "dead": keys.dead, "due_plans": keys.due_plans}
            | {"conversation_ttl": settings.conversation_ttl, "ready": keys.ready_conversations}
            | {part: keys.conversation(part, "") for part in ("state", "reply", "sessions", "turns")}
            | {"ended_plans": keys.ended_plans, "max_ended": ENDED_PLANS_LENGTH, "due_questions": keys.due_questions}
            | {"outbox": keys.outbox(""), "positions": keys.key("positions", "1", "")}
        )

    def settle(self, settlements: Sequence[Settlement]) -> list[Receipt]:
        """Run the settlements in order, in one round trip, and return a receipt for each."""
        replies: Any = self._script(args=[self._config, orjson.dumps(settlements)]) if settlements else []
        return [Receipt(*(word.decode() for word in reply)) for reply in replies]

    def decided(
        self,
        entry: Entry | None,
        request: Request,
        decision: Decision,
        target: Destination | Transition,
        redact: Redactor | None = None,
    ) -> Settlement:
        """Return the settlement that delivers a decision to a destination, starts its plan, or asks its question.

        `redact` is that of the decision's catalogue. Without it, history keeps none of the request's text.
        """
        settlement = _finishing(entry)
        self.keep_decision(settlement, decision)
        self._record(settlement, decision, target, redact)
        if self._settings.shadow:
            log = self._keys.shadow
            command = ("XADD", log, "MAXLEN", str(SHADOW_LENGTH), "*", "decision", None)
            settlement.pushes = [Push(log, log, "stream", None, command)]
            return settlement
        settlement.claim = self._keys.claim(request.id)
        settlement.digest = content_digest(request)
        if decision.wants_answer:
            # The answer must not outlive the claim, after which another request may have the id.
            ttl = min(self._settings.answer_ttl, self._settings.id_ttl)
            settlement.answer = AnswerUpdate(self._keys.answer(request.id), [], ttl)
            settlement.answer.add({"v": "1", **decision_entry(decision)})
        if isinstance(target, Transition):
            return self._with_plan(settlement, target, None)
        if decision.question:
            reply = {"delivery_id": decision.delivery_id, "text": decision.question.text, "status": "done"}
            self.add_to_answer(settlement, decision, reply)
            waiting = to_json(WaitingRequest(decision, target)).decode()
            settlement.wait_start = WaitStart(self._waiting_key(decision), waiting, repr(decision.question.expires))
        else:
            settlement.pushes = [self._push(target, decision, settlement.decision)]
        return settlement

    def end_wait(self, settlement: Settlement, turn: Decision, asked: Decision, fallback: Destination) -> None:
        """Make a turn's settlement remove the waiting request and, unless the turn delivers it, let it fall back."""
        if self._settings.shadow:
            return
        key = self._waiting_key(turn)
        if turn.clarification:
            settlement.wait_end = WaitEnd(key)
            return
        decision = unanswered(asked)
        push = self._push(fallback, decision)
        # The request was accepted earlier, so a full fallback queue must not cost the new turn its delivery.
        push.length_command = None
        settlement.pushes = [push, *settlement.pushes]
        settlement.wait_end = WaitEnd(key, self._keys.outcome(asked.id), agent_json(decision))

    def advanced(self, entry: Entry | None, transition: Transition, previous: str | None) -> Settlement:
        """Return the settlement that advances a plan, provided that its stored state still has the hash `previous`."""
        return self._with_plan(_finishing(entry), transition, previous)

    def redelivered(self, entry: Entry, decision: Decision, destination: Destination) -> Settlement:
        """Return the settlement that delivers a decision again, for a replayed dead letter of the outbox."""
        return Settlement(entry.stream, entry.id, pushes=[self._push(destination, decision)])

    def rerouted(
        self, entry: Entry, wrong: Decision, decision: Decision, target: Destination | Transition
    ) -> Settlement:
        """Return the settlement that delivers a request again, with the decision that replaces `wrong`."""
        settlement = self._once_for(entry, wrong, "rerouted")
        self.add_to_answer(settlement, decision, decision_entry(decision))
        self.keep_decision(settlement, decision)
        self._record(settlement, decision, target, self._redactor(decision))
        if isinstance(target, Transition):
            return self._with_plan(settlement, target, None)
        settlement.pushes = [self._push(target, decision, settlement.decision)]
        return settlement

    def unclaimed(self, entry: Entry, decision: Decision) -> Settlement:
        """Return the settlement that puts a message which even the fallback agent refused on `QUEUE:failed`."""
        settlement, key = self._once_for(entry, decision, "unclaimed"), failed_key(str(decision.queue))
        settlement.pushes = [Push(key, key, "list", None, ("LPUSH", key, agent_json(decision)))]
        self.add_to_answer(settlement, decision, {"error": "no agent took the request as its own"})
        return settlement

    def add_to_answer(self, settlement: Settlement, decision: Decision, entry: Mapping[str, str]) -> None:
        """Make the settlement add an entry to the answer of a decision's request, if its producer wants one."""
        if decision.wants_answer and entry:
            settlement.answer = settlement.answer or AnswerUpdate(self._keys.answer(decision.id), [])
            settlement.answer.add(entry)

    def keep_decision(self, settlement: Settlement, decision: Decision) -> None:
        """Make the settlement carry a decision, and keep it for `wait`."""
        settlement.decision = agent_json(decision)
        if self._settings.decision_ttl:
            settlement.outcome = self._keys.outcome(decision.id)
            fields = adapter(Decision).dump_json(decision, exclude_defaults=True, exclude={"v"}).decode()
            settlement.kept = f'{{"v":{decision.v},{fields[1:]}'

    def dropped(self, entry: Entry) -> Settlement:
        """Return the settlement that only deletes an entry."""
        return _finishing(entry)

    def dead(self, message: Entry | Request, cause: str, error: str) -> Settlement:
        """Return the settlement that makes a dead letter of an entry, or of a request that came as a Celery task."""
        if isinstance(message, Request):
            settlement, request_id = Settlement(), message.id
            settlement.dead = Failure(cause, error, "requests", fields=flat_fields(message))
        else:
            settlement, request_id = _finishing(message), message.request_id
            settlement.dead = Failure(cause, error, message.stream.rpartition(":")[2])
        if settlement.dead.source == "requests" and self._settings.decision_ttl:
            settlement.dead.notice = self._keys.death(request_id)
        return settlement

    def _waiting_key(self, decision: Decision) -> str:
        return Keys(self._keys.prefix, decision.catalog_name).conversation("waiting", decision.conversation or "")

    def _with_plan(self, settlement: Settlement, transition: Transition, previous: str | None) -> Settlement:
        settlement.plan = self._plan_update(transition, previous)
        settlement.pushes = [self._push(release.destination, release.decision) for release in transition.releases]
        if transition.run.decision.wants_answer:
            self.add_to_answer(settlement, transition.run.decision, plan_entry(transition))
        if self._settings.history_mb:
            settlement.history = [*settlement.history, *self._plan_records(transition)]
        return settlement

    def _record(
        self, settlement: Settlement, decision: Decision, target: Destination | Transition, redact: Redactor | None
    ) -> None:
        """Make the settlement add a decision to the history."""
        if self._settings.history_mb:
            steps = target.run.steps if isinstance(target, Transition) else ()
            settlement.history = [decision_record(decision, redact if self._settings.sample_size else None, steps)]

    def _plan_records(self, transition: Transition) -> Iterator[str]:
        """Yield the history's records of the reroute and the end that a transition brings."""
        run = transition.run
        if transition.previous:
            for decision, part in reroutes_between(transition.previous, run):
                yield decision_record(decision, self._redactor(decision), part=part)
        if transition.ends:
            yield ending_record(run, self._redactor(run.decision) if run.cause else None)

    def _redactor(self, decision: Decision) -> Redactor | None:
        """Return what masks the decision's texts, or None if history is not to keep them."""
        if not self._settings.sample_size:
            return None
        try:
            return published_redactor(self._redis, Keys(self._keys.prefix, decision.catalog_name))
        except ShunterError:  # A bundle that cannot be read must not hold up a plan.
            return None

    def _plan_update(self, transition: Transition, previous: str | None) -> PlanUpdate:
        run = transition.run
        update = PlanUpdate(run.id, self._keys.plan(run.id), to_json(run).decode(), previous)
        update.artifacts_key, update.contents = self._keys.artifacts(run.id), transition.contents
        if transition.ends:
            spent = to_json(run.spent).decode()
            fields = {"v": "1", "id": run.id, "status": run.status, "cause": run.cause or "", "spent": spent}
            update.announcement = [word for pair in fields.items() for word in pair]
        elif not run.ended:
            update.due = repr(run.due)
        return update

    def _once_for(self, entry: Entry, decision: Decision, action: str) -> Settlement:
        """Return a settlement that is refused if another entry has caused this action on the same delivery."""
        # An id may be used again once it has expired, so the key also depends on the decision's content.
        delivery = orjson.dumps([decision.delivery_id, decision.text, decision.elapsed_ms])
        claim = self._keys.key(action, hashlib.blake2b(delivery, digest_size=16).hexdigest())
        return Settlement(entry.stream, entry.id, claim=claim, digest=entry.id)

    def _push(self, destination: Destination, decision: Decision, shared: str | None = None) -> Push:
        """Return the push that delivers a decision. `shared` is its JSON, if the settlement holds that already."""
        try:
            push = self._addressed(destination, decision, shared or agent_json(decision))
        except ShunterError as error:
            return Push(destination.queue, "", "", None, (), refusal=str(error))
        push.command = [None if word is shared else word for word in push.command]
        push.urgent = decision.priority == "high"
        if decision.conversation:
            keys = Keys(self._keys.prefix, decision.catalog_name)
            push.conversation = _hash(keys.scoped_conversation(decision.conversation))
        return push

    def _addressed(self, destination: Destination, decision: Decision, payload: str) -> Push:
        """Return the push to the agent's queue in Redis or, if it has none, to the outbox."""
        name, delivery = destination.queue, find_delivery(destination.deliver)
        if queue := delivery.queue(destination):
            command = delivery.command(destination, decision, payload)
            return Push(name, queue.key, queue.type, queue.length_command, command, urgent_first=queue.urgent_first)
        endpoint = _hash(f"{destination.deliver} {delivery.endpoint(destination)}")
        stored = adapter(Destination).dump_json(destination, exclude_defaults=True).decode()
        address = OutboxAddress(endpoint, stored, decision.delivery_id)
        return Push(name, self._keys.outbox("queue", name), "zset", "ZCARD", [payload], outbox=address)


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _finishing(entry: Entry | None) -> Settlement:
    return Settlement(entry.stream, entry.id) if entry else Settlement()
