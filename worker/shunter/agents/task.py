"""An agent as a Celery task. Celery does the consuming, so its delivery guarantees apply."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from redis import Redis

from shunter.agents.job import Handler, Job, call_handler, expects_result, run_job
from shunter.messages import Decision, adapter
from shunter.settings import Settings, load_settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.wire import result_fields


def celery_agent(handler: Handler) -> Callable[[dict[str, Any]], None]:
    """Turn a handler into the body of a Celery task that takes the whole decision. Put it under `@app.task`.

    Args:
        handler: Is called with a `Job`, as by `Agent`.

    Returns:
        The task's function. It reports a result if the scene has `reports: true`. If not, it lets the handler's
        errors reach Celery.
    """

    @wraps(handler)
    def task(decision: dict[str, Any]) -> None:
        job = Job(adapter(Decision).validate_python(decision))
        if not expects_result(job.decision):
            # No supervisor will retry a failure, so let the error reach Celery.
            return call_handler(handler, job)
        result = run_job(handler, job)
        settings = load_settings()
        _connection(settings).xadd(Keys(settings.prefix).results, result_fields(result))
        return None

    return task


@cache
def _connection(settings: Settings) -> Redis:
    return connect(settings)
