"""What a handler is given, and how its outcome becomes a result."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable
from dataclasses import replace

from shunter.errors import ShunterError
from shunter.messages import Artifact, Budget, Decision, Result
from shunter.plans.artifacts import make_artifact
from shunter.plans.budget import excess, minus, total

log = logging.getLogger(__name__)


class Escalate(Exception):
    """Raise this from a handler when the job is larger than planned. Its message says why."""


class OverBudget(ShunterError):
    """A handler has spent more than its contract grants."""


class Job:
    """One delivery. `step` is None, and nothing is limited, when the decision is not part of a plan."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision
        self.text = decision.text
        self.step = decision.step
        self.inputs = decision.step.artifacts if decision.step else ()
        self.outputs: list[Artifact] = []
        self._spent = Budget()
        self._started = time.monotonic()

    @property
    def usage(self) -> Budget:
        return replace(self._spent, seconds=round(time.monotonic() - self._started, 3))

    @property
    def left(self) -> Budget | None:
        return minus(self.step.contract.budget, self.usage) if self.step else None

    def affords(self, *, iterations: int = 0, calls: int = 0, tokens: int = 0, handoffs: int = 0) -> bool:
        """Whether this much more would stay within the contract. Ask before an expensive call."""
        return self._excess(Budget(iterations, calls, tokens, handoffs=handoffs)) is None

    def spend(self, *, iterations: int = 0, calls: int = 0, tokens: int = 0, handoffs: int = 0) -> None:
        """Record what was used. Raises OverBudget once the contract is exceeded, in these or in seconds."""
        if min(iterations, calls, tokens, handoffs) < 0:
            raise ValueError("an amount spent cannot be negative")
        self._spent = total([self._spent, Budget(iterations, calls, tokens, handoffs=handoffs)])
        if over := self._excess(Budget()):
            raise OverBudget(over)

    def attach(self, kind: str, content: str) -> None:
        """Hand something to the steps that depend on this one, and to whoever awaits the plan."""
        self.outputs.append(make_artifact(kind, content))

    def _excess(self, more: Budget) -> str | None:
        return excess([self.usage, more], self.step.contract.budget) if self.step else None


Handler = Callable[[Job], object]


def perform(handler: Handler, job: Job) -> None:
    if inspect.iscoroutine(outcome := handler(job)):
        asyncio.run(outcome)


def answer(handler: Handler, job: Job) -> Result:
    """Run a handler: returning is `done`, Escalate is `escalate`, and any other exception is `failed`."""
    delivery = job.decision.delivery_id
    try:
        perform(handler, job)
    except Escalate as reason:
        return Result(delivery, "escalate", job.usage, tuple(job.outputs), str(reason))
    except Exception as error:
        log.exception("the handler failed on %r", delivery)
        return Result(delivery, "failed", job.usage, detail=f"{type(error).__name__}: {error}")
    return Result(delivery, "done", job.usage, tuple(job.outputs))


def awaited(decision: Decision) -> bool:
    """Whether the supervisor waits for a result, and will deal with a failure."""
    return decision.step is not None and decision.step.reports
