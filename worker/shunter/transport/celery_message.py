"""A Celery task as its Redis broker stores it, so that a script can push it along with its other writes."""

import json
from functools import cache
from typing import Any
from uuid import uuid4


def task_message(task: str, queue: str, args: list[Any], kwargs: dict[str, Any]) -> str:
    # The reprs are what Celery logs, and requests stay out of logs.
    message = _builder()(str(uuid4()), task, args, kwargs, argsrepr="(…)", kwargsrepr="{…}")
    # This header would overrule the task's own setting.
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
