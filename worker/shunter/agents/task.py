"""An agent as a Celery task. Celery does the consuming, so its delivery guarantees apply."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from redis import Redis

from shunter.agents.job import Handler, Job, answer, awaited, perform
from shunter.messages import Decision, adapter
from shunter.settings import Settings, load_settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.wire import result_fields


def celery_agent(handler: Handler) -> Callable[[dict[str, Any]], None]:
    """Turn a handler into the body of a task that takes the whole decision. Put it under `@app.task`."""

    @wraps(handler)
    def task(decision: dict[str, Any]) -> None:
        job = Job(adapter(Decision).validate_python(decision))
        if not awaited(job.decision):
            # No supervisor will hear of a failure, so Celery must.
            return perform(handler, job)
        result = answer(handler, job)
        settings = load_settings()
        _connection(settings).xadd(Keys(settings.prefix).results, result_fields(result))
        return None

    return task


@cache
def _connection(settings: Settings) -> Redis:
    return connect(settings)
