"""Runs a handler, and turns the way it ends into a result."""

import asyncio
import inspect
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from opentelemetry import trace

from shunter.agents.job import Cancelled, Escalate, Handler, Job, NotMine, Rework
from shunter.messages import Decision, Result
from shunter.plans.artifacts import artifact_problem
from shunter.tracing import current_span, mark_failed, start_processing

log = logging.getLogger(__name__)
_tracer = trace.get_tracer("shunter")


@contextmanager
def job_span(job: Job, system: str = "redis") -> Iterator[None]:
    """Continue the request's trace while a handler runs. The agent's own OpenTelemetry SDK exports the span."""
    decision = job.decision
    span = start_processing(_tracer, str(decision.queue), decision.delivery_id, decision.traceparent, system)
    with current_span(span):
        try:
            yield
        except (Escalate, Rework, NotMine, Cancelled):
            raise
        except Exception as error:
            mark_failed(span, type(error).__name__)
            raise


def call_handler(handler: Handler, job: Job) -> None:
    """Call the handler, and run it to its end if it is `async`."""
    if inspect.iscoroutine(outcome := handler(job)):
        asyncio.run(outcome)


def run_job(handler: Handler, job: Job) -> Result:
    """Run the handler and return the job's `Result`. An exception sets its status instead of being raised."""
    try:
        with job_span(job):
            call_handler(handler, job)
    except Exception as error:
        return result_of(job, error)
    return result_of(job, None)


def result_of(job: Job, error: Exception | None) -> Result:
    """Return the result of a job whose handler raised `error`, or returned if that is None."""
    result = Result(job.decision.delivery_id, "done", job.usage, tuple(job.outputs))
    match error:
        case None:
            result = replace(result, files=job.changed_files, lines=job.changed_lines)
        case Escalate():
            result = replace(result, status="escalate", detail=str(error), files=error.files)
        case Rework():
            result = replace(result, status="rework", detail=str(error), steps=error.steps)
        case NotMine():
            # A worker keeps a decision for only a few minutes, and the message may have waited longer.
            message = None if expects_result(job.decision) else replace(job.decision, plan=None, step=None)
            return replace(result, status="not_mine", artifacts=(), scene=error.scene, decision=message)
        case Cancelled():
            log.info("stopped work on %r: %s", result.delivery_id, error)
            return _failed(result, str(error))
        case _:
            log.error("the handler failed on %r", result.delivery_id, exc_info=error)
            return _failed(result, f"{type(error).__name__}: {error}")
    problem = artifact_problem(result.artifacts) if expects_result(job.decision) else None
    return _failed(result, problem) if problem else result


def expects_result(decision: Decision) -> bool:
    """Return whether the supervisor waits for a result for this message, and so will retry a failure."""
    return decision.step is not None and decision.step.reports


def must_report(decision: Decision, result: Result) -> bool:
    """Return whether a result goes to the supervisor. `not_mine` does even from an agent that does not report."""
    return expects_result(decision) or result.status == "not_mine"


def _failed(result: Result, detail: str) -> Result:
    return Result(result.delivery_id, "failed", result.usage, detail=detail)
