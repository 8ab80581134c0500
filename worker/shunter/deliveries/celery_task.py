"""`deliver: celery`: a call of the agent's Celery task, on Shunter's Redis or, with `broker`, on the agent's own."""

import json
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import NAMESPACE_URL, uuid4, uuid5

from shunter.deliveries.broker import AMQP_SCHEMES, REDIS_SCHEMES, BrokerMessage, BrokerSender, broker_problems
from shunter.deliveries.protocol import Command, Delivery, Problem, RedisQueue, Sender, SendFailed
from shunter.messages import UNSET_FIELDS, Decision
from shunter.settings import Settings
from shunter.text import suggest
from shunter.tracing import trace_headers

if TYPE_CHECKING:
    from shunter.catalog.section import Destination

_DECISION_FIELDS = [field.name for field in fields(Decision)]


class CeleryDelivery(Delivery):
    keys = ("task", "kwargs", "global_keyprefix", "broker")

    def problems(self, destination: "Destination") -> Iterator[Problem]:
        if not (destination.task or "").strip():
            yield ("deliver",), "'deliver: celery' needs 'task', the name of the agent's Celery task"
        for argument, field in (destination.kwargs or {}).items():
            if field not in _DECISION_FIELDS:
                yield ("kwargs", argument), f"a decision has no field {field!r}; {suggest(field, _DECISION_FIELDS)}"
        if destination.broker is not None:
            yield from broker_problems(destination)

    def queue(self, destination: "Destination") -> RedisQueue | None:
        return None if destination.broker else RedisQueue(_key(destination), "list", "LLEN", urgent_first=True)

    def command(self, destination: "Destination", decision: Decision, payload: str) -> Command:
        assert destination.task
        message = task_message(
            destination.task, destination.queue, *_arguments(destination, payload), decision.traceparent
        )
        return "LPUSH", _key(destination), message

    def endpoint(self, destination: "Destination") -> str:
        return f"{destination.broker} {destination.global_keyprefix or ''}"

    def connect(self, destination: "Destination", settings: Settings) -> Sender:
        return BrokerSender(destination, settings, AMQP_SCHEMES + REDIS_SCHEMES, _broker_message)


def task_message(task: str, queue: str, args: list[Any], kwargs: dict[str, Any], traceparent: str | None = None) -> str:
    """Return a task as Celery's Redis broker stores it, so that a script can push it along with its other writes."""
    message = _task_call(str(uuid4()), task, args, kwargs)
    delivery = {"delivery_tag": str(uuid4()), "delivery_info": {"exchange": "", "routing_key": queue}}
    return json.dumps(
        {
            "body": message.body,
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "headers": message.headers | trace_headers(traceparent),
            "properties": message.properties | delivery,
        }
    )


def _key(destination: "Destination") -> str:
    return (destination.global_keyprefix or "") + destination.queue


def _broker_message(destination: "Destination", decision: Decision, payload: str) -> BrokerMessage:
    """The task's id is made from the delivery id, so that a repeat has the same one."""
    assert destination.task
    task_id = str(uuid5(NAMESPACE_URL, f"shunter:{decision.delivery_id}"))
    message = _task_call(task_id, destination.task, *_arguments(destination, payload))
    message.headers.update(delivery_id=decision.delivery_id, **trace_headers(decision.traceparent))
    return message


def _arguments(destination: "Destination", payload: str) -> tuple[list[Any], dict[str, Any]]:
    """Return the task's positional and keyword arguments. Raises SendFailed if Celery cannot carry them."""
    whole = json.loads(payload)
    kwargs = {name: whole.get(field, UNSET_FIELDS.get(field)) for name, field in (destination.kwargs or {}).items()}
    if '"__type__"' in payload:
        json.loads(json.dumps(kwargs or whole), object_hook=_refuse_type_marker)
    return [] if kwargs else [whole], kwargs


def _refuse_type_marker(value: dict[str, Any]) -> None:
    """Raise for an object that Celery's JSON decoder would convert to another type, or fail on and drop the task."""
    if value.keys() == {"__type__", "__value__"}:
        raise SendFailed(
            "Celery cannot carry an object whose keys are __type__ and __value__; rename one of them in meta",
            retry=False,
        )


def _task_call(task_id: str, task: str, args: list[Any], kwargs: dict[str, Any]) -> BrokerMessage:
    # Celery logs the reprs, so they must not hold the request.
    message = _builder()(task_id, task, args, kwargs, argsrepr="(…)", kwargsrepr="{…}")
    # This header would override the task's own setting.
    del message.headers["ignore_result"]
    return BrokerMessage(json.dumps(message.body), message.headers, message.properties)


@cache
def _builder() -> Any:
    from celery import Celery

    return Celery(set_as_current=False).amqp.as_task_v2
