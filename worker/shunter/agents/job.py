"""`Job`, which a handler is called with, and how the handler's outcome becomes a result."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable
from dataclasses import replace

from shunter.errors import ShunterError
from shunter.messages import Artifact, Budget, Decision, Result
from shunter.plans.artifacts import make_artifact
from shunter.plans.budget import minus, overrun, total

log = logging.getLogger(__name__)


class Escalate(Exception):
    """Raise this from a handler when the job is larger than planned, to have it planned with a larger topology.

    Args:
        *args: The reason, which becomes the step's `cause`.
    """


class OverBudget(ShunterError):
    """`Job.spend` raises this when the handler has used more than its contract allows. It names the dimension."""


class Job:
    """One message for a handler, with the means to record what it uses and produces.

    Args:
        decision: The message. `Agent` and `celery_agent` make jobs; make one yourself to test a handler.

    Attributes:
        decision: The whole message.
        text: What to do: the request, or this step of it.
        step: The step's `id`, `attempt`, `contract` and `files`. Outside a plan it is None, and nothing is limited.
        inputs: The artifacts of the steps that this one directly depends on.
        outputs: The artifacts attached so far.
    """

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
        """What `spend` has recorded, and the seconds since the job began."""
        return replace(self._spent, seconds=round(time.monotonic() - self._started, 3))

    @property
    def left(self) -> Budget | None:
        """What remains of the contract's budget, or None outside a plan."""
        return minus(self.step.contract.budget, self.usage) if self.step else None

    def affords(self, *, iterations: int = 0, calls: int = 0, tokens: int = 0, handoffs: int = 0) -> bool:
        """Check whether spending this much more would stay within the contract. Ask before an expensive call.

        Args:
            iterations: Turns of the agent's loop.
            calls: Calls to a model or a tool.
            tokens: Model tokens.
            handoffs: Times that work is passed to another agent.

        Returns:
            Whether it fits. Outside a plan it always does.
        """
        return self._overrun(Budget(iterations, calls, tokens, handoffs=handoffs)) is None

    def spend(self, *, iterations: int = 0, calls: int = 0, tokens: int = 0, handoffs: int = 0) -> None:
        """Record what was used. It is reported even if it is too much, which halts the plan.

        Args:
            iterations: Turns of the agent's loop.
            calls: Calls to a model or a tool.
            tokens: Model tokens.
            handoffs: Times that work is passed to another agent.

        Raises:
            OverBudget: The total so far, or the time taken, is more than the contract allows.
            ValueError: An amount is negative.
        """
        if min(iterations, calls, tokens, handoffs) < 0:
            raise ValueError("an amount spent cannot be negative")
        self._spent = total([self._spent, Budget(iterations, calls, tokens, handoffs=handoffs)])
        if over := self._overrun(Budget()):
            raise OverBudget(over)

    def attach(self, kind: str, content: str) -> None:
        """Add an artifact to the result, for later steps and for whoever waits for the plan.

        Args:
            kind: What it is, such as `patch`. A later step's `needs` refers to it.
            content: The text to pass on.
        """
        self.outputs.append(make_artifact(kind, content))

    def _overrun(self, more: Budget) -> str | None:
        return overrun([self.usage, more], self.step.contract.budget) if self.step else None


Handler = Callable[[Job], object]


def call_handler(handler: Handler, job: Job) -> None:
    """Call the handler, and run it to its end if it is `async`."""
    if inspect.iscoroutine(outcome := handler(job)):
        asyncio.run(outcome)


def run_job(handler: Handler, job: Job) -> Result:
    """Run a handler and return its result: `done` if it returns, `escalate` on Escalate, `failed` on other errors."""
    delivery = job.decision.delivery_id
    try:
        call_handler(handler, job)
    except Escalate as reason:
        return Result(delivery, "escalate", job.usage, tuple(job.outputs), str(reason))
    except Exception as error:
        log.exception("the handler failed on %r", delivery)
        return Result(delivery, "failed", job.usage, detail=f"{type(error).__name__}: {error}")
    return Result(delivery, "done", job.usage, tuple(job.outputs))


def expects_result(decision: Decision) -> bool:
    """Return whether the supervisor waits for a result for this message, and so will retry a failure."""
    return decision.step is not None and decision.step.reports
