"""The tasks. Each hands over to the worker's node."""

import json
from typing import Any

from redis import RedisError

from shunter.errors import ShunterError
from shunter.messages import Request, to_json
from shunter_tasks.application import app

# After an error from Redis the entry is still pending, and will be reclaimed.
_SLOW_WORK = {"ignore_result": True, "throws": (RedisError,), "shared": False}


@app.task(name="shunter.route", bind=True, throws=(ShunterError,), shared=False)  # type: ignore[untyped-decorator]
def route(
    task: Any,
    text: str,
    id: str | None = None,
    repo: str | None = None,
    budget: Any = None,
    meta: Any = None,
    **fields: Any,
) -> Any:
    """Decide and publish one request, and return the decision. The task's own id is the default `id`.

    `fields` are the other fields of a request, such as `conversation`. OpenTelemetry's instrumentation of Celery
    sends the producer's `traceparent` as a header.
    """
    fields.setdefault("traceparent", task.request.get("traceparent"))
    decision = app.node.route(Request(id or task.request.id, text, repo, budget, meta, **fields), task.request.id)
    return json.loads(to_json(decision))


@app.task(name="shunter.analysis", **_SLOW_WORK)  # type: ignore[untyped-decorator]
def analysis(entry_id: str, deadline: float) -> None:
    app.node.dispatcher.finish(entry_id, deadline)


@app.task(name="shunter.topology", **_SLOW_WORK)  # type: ignore[untyped-decorator]
def topology(entry_id: str, deadline: float) -> None:
    app.node.dispatcher.finish(entry_id, deadline)
