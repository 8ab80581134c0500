"""Makes one attempt to send a message from the outbox, and decides what follows: done, a retry or a dead letter."""

import json
import logging
import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple, get_args

from redis import Redis, RedisError

from shunter.catalog.model import CODE_SCENE, Catalog
from shunter.catalog.section import Destination
from shunter.deliveries.protocol import Sender, SendFailed, StreamingSender
from shunter.deliveries.registry import find_delivery
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Budget, Decision, Result, ResultStatus, agent_json, from_json, to_json
from shunter.plans.attempts import why_unwanted
from shunter.serving import metrics
from shunter.serving.logs import log
from shunter.serving.publisher import Publisher, Rejected
from shunter.settings import Settings
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.keys import Keys
from shunter.transport.mail_store import MailStore
from shunter.transport.outbox import Outbox, OutboxMessage
from shunter.transport.plan_store import load_plan
from shunter.transport.reply_writer import AnswerStore, ReplyWriter
from shunter.transport.stream_reader import oldest_entries
from shunter.transport.wire import read_result

# Returns the catalogue that is now in service for a decision's request. Raises InvalidMessage if none is.
CatalogOf = Callable[[Decision], Catalog]

# The pause between attempts doubles up to this, so that an endpoint that is back gets its messages within a minute.
_MAX_BACKOFF_SECONDS = 60
_MAX_RETRY_AFTER_SECONDS = 3600
_REQUEUED_AT_ONCE = 200
_RESULT_FIELDS = [field.name for field in fields(Result)]


class Attempt(NamedTuple):
    """How an attempt ended.

    Attributes:
        answered: False if the endpoint was down, busy or broken.
        record: Writes the outcome to Redis. It is safe to call again after an error.
    """

    answered: bool
    record: Callable[[], None]


class _Ending(NamedTuple):
    """How an agent's reply ended."""

    status: str
    detail: str | None = None


class OutboxSender:
    """Sends the outbox's messages, with one `Sender` for each endpoint. Threads share it."""

    def __init__(self, redis: Redis, settings: Settings, catalog_of: CatalogOf) -> None:
        self._redis, self._settings, self._catalog_of = redis, settings, catalog_of
        self._keys = Keys(settings.prefix)
        self._outbox = Outbox(redis, self._keys)
        self._publisher = Publisher(redis, settings)
        self._answers = AnswerStore(redis, self._keys)
        self._senders: dict[tuple[str, str], Sender | StreamingSender] = {}
        self._connecting = threading.Lock()

    def send(self, message: OutboxMessage) -> Attempt:
        """Try to send a message. It stays in the outbox until the attempt's `record` is called."""
        decision = from_json(Decision, message.payload, "decision")
        stored = from_json(Destination, message.destination, "destination")
        if self._is_stale(decision):
            metrics.OUTBOX_ATTEMPTS.of(decision.catalog_name, stored.queue, "skipped").inc()
            return Attempt(True, partial(self._outbox.finish, message, False))
        sent = decision
        payload = message.payload
        if decision.mail:
            sent = MailStore(self._redis, self._keys).restored(decision)
            payload = agent_json(sent)
        current = self._current_destination(decision, stored)
        conversations = ConversationStore(self._redis, Keys(self._keys.prefix, decision.catalog_name))
        reply = ReplyWriter(decision, conversations, self._answers)
        started = time.monotonic()
        try:
            destination = stored if find_delivery(current.deliver).queue(current) else current
            with metrics.OUTBOX_SECONDS.time():
                response = self._call(destination, sent, payload, reply)
        except SendFailed as error:
            failure = error
        except InvalidMessage as error:
            failure = SendFailed(str(error), retry=False)
        except RedisError:
            raise
        except ShunterError as error:
            failure = SendFailed(str(error))
        except Exception as error:  # A bug in a delivery must not keep its message in the outbox for ever.
            log(logging.ERROR, "send_raised", id=decision.id, exc_info=True)
            failure = SendFailed(f"sending it raised {type(error).__name__}")
        else:
            metrics.OUTBOX_ATTEMPTS.of(decision.catalog_name, stored.queue, "sent").inc()
            result = _result(decision, response)
            if result and decision.step and decision.step.reports:
                result = _checked(result, time.monotonic() - started)
            return Attempt(True, partial(self._delivered, message, result, reply, _ending(decision, response)))
        return Attempt(not failure.retry, self._after_failure(message, decision, current, failure, reply))

    def requeue_replayed(self) -> bool:
        """Deliver replayed dead letters of the outbox again, without deciding them again. Return whether more wait."""
        settler, replayed, settlements, rejected = self._publisher.settler, [], [], []
        entries = oldest_entries(self._redis, self._keys.redeliveries, _REQUEUED_AT_ONCE)
        for entry in entries:
            try:
                decision = from_json(Decision, entry.fields.get(b"decision", b""), "decision")
                stored = from_json(Destination, entry.fields.get(b"destination", b""), "destination")
            except InvalidMessage as error:
                rejected.append(Rejected(entry, "invalid", str(error)))
            else:
                replayed.append(entry)
                settlements.append(settler.redelivered(entry, decision, self._current_destination(decision, stored)))
        receipts = zip(replayed, settler.settle(settlements), strict=True)
        rejected += [Rejected(entry, receipt.status, receipt.error) for entry, receipt in receipts if receipt.refused]
        self._publisher.dead_letters(rejected)
        return len(entries) == _REQUEUED_AT_ONCE

    def _call(
        self, destination: Destination, decision: Decision, payload: str, reply: ReplyWriter
    ) -> Mapping[str, Any]:
        """Send a message and pass on the agent's reply. Return the result in its response, which may be empty."""
        sender = self._sender(destination)
        if isinstance(sender, StreamingSender):
            return sender.converse(destination, decision, reply)
        response = sender.send(destination, decision, payload) or {}
        if isinstance(response.get("reply"), str) and response.get("status") != "not_mine":
            reply.stream(response["reply"])
        return response

    def _delivered(
        self, message: OutboxMessage, result: Mapping[str, str] | None, reply: ReplyWriter, ending: _Ending | None
    ) -> None:
        if ending:
            reply.end(*ending)
        self._outbox.finish(message, True, result)

    def _is_stale(self, decision: Decision) -> bool:
        """Return whether the message is a step that its plan no longer wants, such as one of a cancelled plan."""
        if decision.step is None:
            return False
        try:
            stored = load_plan(self._redis, self._keys, decision.id)
        except InvalidMessage:
            return False
        return bool(why_unwanted(stored[0], decision.delivery_id, started=False)) if stored else decision.step.reports

    def _current_destination(self, decision: Decision, stored: Destination) -> Destination:
        """Return the destination as the catalogue has it now, so that a corrected `url` applies to what waits."""
        topology = decision.topology.name if decision.topology else None
        try:
            catalog = self._catalog_of(decision)
        except InvalidMessage:  # The catalogue was removed, but what it had decided is still delivered.
            return stored
        if decision.scene not in (None, CODE_SCENE) and decision.scene not in catalog.by_name:
            return stored
        current = catalog.destination(decision.scene, topology, decision.meta)
        return current if current.queue == stored.queue else stored

    def _sender(self, destination: Destination) -> Sender | StreamingSender:
        delivery = find_delivery(destination.deliver)
        key = destination.deliver, delivery.endpoint(destination)
        with self._connecting:
            if key not in self._senders:
                self._senders[key] = delivery.connect(destination, self._settings)
            return self._senders[key]

    def _after_failure(
        self, message: OutboxMessage, decision: Decision, to: Destination, failure: SendFailed, reply: ReplyWriter
    ) -> Callable[[], None]:
        queue = to.queue
        retry = failure.retry and message.attempt < self._attempts_allowed(decision, to, failure)
        metrics.OUTBOX_ATTEMPTS.of(decision.catalog_name, queue, "retried" if retry else "failed").inc()
        level = logging.WARNING if message.attempt == 1 or not retry else logging.DEBUG
        log(level, "send_failed", id=decision.id, queue=queue, attempt=message.attempt, error=str(failure))
        if retry:
            return partial(self._outbox.retry, message, self._backoff(message.attempt, failure), str(failure))
        error = f"{queue}: {failure}" + (f" (attempt {message.attempt})" if message.attempt > 1 else "")
        if result := _result(decision, {"status": "failed", "detail": f"undeliverable: {error}"}):
            # The supervisor retries the step, or fails its plan.
            return partial(self._outbox.finish, message, False, result)
        return partial(self._dead_letter, message, decision, error, reply)

    def _attempts_allowed(self, decision: Decision, destination: Destination, failure: SendFailed) -> int:
        if destination.retries is None or not failure.reached:
            return self._settings.delivery_attempts
        if decision.step and decision.step.reports:
            return 1  # The supervisor makes the retries of a step.
        return destination.retries + 1

    def _backoff(self, attempt: int, failure: SendFailed) -> float:
        first = self._settings.delivery_backoff
        pause = min(first * 2.0 ** min(attempt - 1, 30), max(_MAX_BACKOFF_SECONDS, first))
        return max(pause * random.uniform(0.8, 1.2), min(failure.retry_after, _MAX_RETRY_AFTER_SECONDS))

    def _dead_letter(self, message: OutboxMessage, decision: Decision, error: str, reply: ReplyWriter) -> None:
        reply.end("failed", error)
        if self._outbox.dead_letter(message, decision, error):
            metrics.DEAD_LETTERS.labels("undeliverable").inc()
            log(logging.WARNING, "dead_letter", id=decision.id, cause="undeliverable", error=error)


def _ending(decision: Decision, response: Mapping[str, Any]) -> _Ending | None:
    """Return how a response ends the agent's reply, or None if the agent will end it later."""
    status = response.get("status")
    if status == "progress":
        return None
    if status in get_args(ResultStatus):
        return _Ending(str(status), str(response.get("detail") or ""))
    awaits_result = decision.step and decision.step.reports
    return _Ending("done") if "reply" in response and not awaits_result else None


def _result(decision: Decision, response: Mapping[str, Any] | None) -> dict[str, str] | None:
    """Return the fields of the result in a response, if the supervisor has a use for it."""
    if not response or response.get("status") not in get_args(ResultStatus):
        return None
    if not (decision.step and decision.step.reports):
        if response["status"] != "not_mine":
            return None
        response = {**response, "decision": to_json(replace(decision, plan=None, step=None)).decode()}
    given = {name: response[name] for name in _RESULT_FIELDS if response.get(name) is not None}
    result = {name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()}
    return result | {"delivery_id": decision.delivery_id}


def _checked(result: dict[str, str], seconds: float) -> dict[str, str]:
    """Return a step's result with the seconds of the call, unless its agent gave its own.

    A malformed result becomes a failure that names the mistake, so that the step does not wait until it times out.
    """
    try:
        usage = _validated(result).usage
    except InvalidMessage as error:
        result = {name: result[name] for name in ("delivery_id", "usage") if name in result}
        result |= {"status": "failed", "detail": f"the response is not a valid result: {error}"}
        usage = Budget()
        with suppress(InvalidMessage):
            usage = _validated(result).usage
    return result | {"usage": to_json(replace(usage, seconds=usage.seconds or round(seconds, 3))).decode()}


def _validated(result: dict[str, str]) -> Result:
    return read_result({name.encode(): value.encode() for name, value in result.items()})
