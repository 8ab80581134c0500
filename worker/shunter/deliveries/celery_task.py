"""`deliver: celery`: a call of the agent's Celery task."""

import json
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from shunter.deliveries.protocol import Command, Delivery, Problem, RedisQueue
from shunter.errors import InvalidMessage
from shunter.messages import Decision
from shunter.text import suggest

if TYPE_CHECKING:
    from shunter.catalog.section import Destination

_DECISION_FIELDS = [field.name for field in fields(Decision)]


class CeleryDelivery(Delivery):
    keys = ("task", "kwargs", "global_keyprefix")

    def problems(self, destination: "Destination") -> Iterator[Problem]:
        if not (destination.task or "").strip():
            yield ("deliver",), "'deliver: celery' needs 'task', the name of the agent's Celery task"
        for argument, field in (destination.kwargs or {}).items():
            if field not in _DECISION_FIELDS:
                yield ("kwargs", argument), f"a decision has no field {field!r}; {suggest(field, _DECISION_FIELDS)}"

    def queue(self, destination: "Destination") -> RedisQueue:
        return RedisQueue((destination.global_keyprefix or "") + destination.queue, "list", "LLEN")

    def command(self, destination: "Destination", decision: Decision, payload: str) -> Command:
        assert destination.task
        whole = json.loads(payload)
        kwargs = {name: whole[field] for name, field in (destination.kwargs or {}).items()}
        if '"__type__"' in payload:
            json.loads(json.dumps(kwargs or whole), object_hook=_refuse_type_marker)
        message = task_message(destination.task, destination.queue, [] if kwargs else [whole], kwargs)
        return "LPUSH", self.queue(destination).key, message


def _refuse_type_marker(value: dict[str, Any]) -> None:
    """Raise for an object that Celery's JSON decoder would convert to another type, or fail on and drop the task."""
    if value.keys() == {"__type__", "__value__"}:
        raise InvalidMessage(
            "Celery cannot carry an object whose keys are __type__ and __value__; rename one of them in meta"
        )


def task_message(task: str, queue: str, args: list[Any], kwargs: dict[str, Any]) -> str:
    """Return a task as Celery's Redis broker stores it, so that a script can push it along with its other writes."""
    # Celery logs the reprs, so they must not hold the request.
    message = _builder()(str(uuid4()), task, args, kwargs, argsrepr="(…)", kwargsrepr="{…}")
    # This header would override the task's own setting.
    del message.headers["ignore_result"]
    delivery = {"delivery_tag": str(uuid4()), "delivery_info": {"exchange": "", "routing_key": queue}}
    return json.dumps(
        {
            "body": json.dumps(message.body),
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "headers": message.headers,
            "properties": message.properties | delivery,
        }
    )


@cache
def _builder() -> Any:
    from celery import Celery

    return Celery(set_as_current=False).amqp.as_task_v2
