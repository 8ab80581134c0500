"""An agent as a Celery task. Celery does the consuming, so its delivery guarantees apply."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from redis import Redis

from shunter.agents.job import Handler, NotMine
from shunter.agents.reporter import StepReporter
from shunter.agents.run_handler import call_handler, expects_result, job_span, must_report, result_of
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
        errors other than `NotMine` reach Celery. It skips a step that is no longer wanted.
    """

    # The light install has Celery only as an extra.
    from celery.exceptions import Retry

    @wraps(handler)
    def task(decision: dict[str, Any]) -> None:
        settings = load_settings()
        with _reporter(settings).job(adapter(Decision).validate_python(decision)) as job:
            if job is None:
                return
            try:
                with job_span(job, "celery"):
                    call_handler(handler, job)
            except Exception as error:
                # No supervisor will retry a failure, so let the error reach Celery.
                if not (expects_result(job.decision) or isinstance(error, NotMine)):
                    if not isinstance(error, Retry):
                        job.reply_writer.end("failed", f"{type(error).__name__}: {error}")
                    raise
                result = result_of(job, error)
            else:
                result = result_of(job, None)
        job.reply_writer.end(result.status, result.detail)
        if must_report(job.decision, result):
            _connection(settings).xadd(Keys(settings.prefix).results, result_fields(result))

    return task


@cache
def _connection(settings: Settings) -> Redis:
    return connect(settings)


@cache
def _reporter(settings: Settings) -> StepReporter:
    return StepReporter(connect(settings, retries=0), Keys(settings.prefix))
