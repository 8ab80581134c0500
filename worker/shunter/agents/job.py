"""`Job`, which a handler is called with, and the exceptions that a handler raises or gets."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from shunter.errors import ShunterError
from shunter.layers.context.conversation import HOLD_SECONDS
from shunter.messages import Artifact, Budget, Decision
from shunter.plans.artifacts import make_artifact
from shunter.plans.budget import minus, overrun, total
from shunter.transport.reply_writer import AnswerStore, ReplyWriter

if TYPE_CHECKING:
    from shunter.agents.reporter import StepLink
    from shunter.transport.conversation_store import ConversationStore
    from shunter.transport.mail_store import MailStore


class Escalate(Exception):
    """Raise this from a handler when the job is larger than planned, to have it planned with a larger topology.

    Args:
        *args: The reason, which becomes the step's `cause`.
        files: The files that you found to need the change, in the order in which to change them. The larger plan is
            made from these, and otherwise from the files that the search suggested.
    """

    def __init__(self, *args: object, files: Iterable[str] = ()) -> None:
        super().__init__(*args)
        self.files = _names(files)


class Rework(Exception):
    """Raise this from a review to send earlier steps back. They are done again, and then the review is.

    Args:
        reason: What is wrong. The agents of those steps get it as `job.rework`, and at the end of `job.text`.
        steps: The ids of the steps, from `job.ancestors`. By default, all that this step directly depends on.
    """

    def __init__(self, reason: str, steps: Iterable[str] = ()) -> None:
        super().__init__(reason)
        self.steps = _names(steps)


class NotMine(Exception):
    """Raise this from a handler when the request belongs to another scene. It works with and without `reports`.

    Args:
        scene: The scene that should have it, or `"none"` if no scene should. With None it is routed again without
            this scene.
    """

    def __init__(self, scene: str | None = None) -> None:
        super().__init__(scene)
        self.scene = scene


class Cancelled(ShunterError):
    """`Job.progress` and `Job.spend` raise this when the step is no longer wanted. Let it end the handler.

    The plan was cancelled or has ended, or the step timed out and another agent has taken it.
    """


class OverBudget(ShunterError):
    """`Job.spend` and `Job.progress` raise this when the handler has used more than its contract allows."""


class Job:
    """One message for a handler, with the means to record what it uses and produces.

    Args:
        decision: The message. `Agent` and `celery_agent` make jobs; make one yourself to test a handler.
        link: The kit's connection to the supervisor. Without one, nothing is reported until the handler ends.
        conversations: Where the kit keeps replies and holds. Without it, none is kept for the next turn.
        mails: Where the kit finds a large mail for `mail`.
        answers: Where the kit sends replies for producers. Without it, none is sent.

    Attributes:
        decision: The whole message.
        text: What to do: the request, or this step of it.
        step: The step's `id`, `attempt`, `contract` and `files`. Outside a plan it is None, and nothing is limited.
        inputs: The artifacts of the steps that this one directly depends on.
        rework: Why a review sent this step back, or None if none did.
        outputs: The artifacts attached so far.
        changed_files: The files that `changed` recorded.
        changed_lines: The number of lines that `changed` recorded.
        reply_writer: What `reply` and `stream` write to. Its `text` is the reply so far.
    """

    def __init__(
        self,
        decision: Decision,
        link: "StepLink | None" = None,
        conversations: "ConversationStore | None" = None,
        mails: "MailStore | None" = None,
        answers: AnswerStore | None = None,
    ) -> None:
        self.decision = decision
        self.text = decision.text
        self.step = decision.step
        self.inputs = decision.step.artifacts if decision.step else ()
        self.rework = decision.step.rework if decision.step else None
        self.outputs: list[Artifact] = []
        self.changed_files: tuple[str, ...] = ()
        self.changed_lines: int | None = None
        self.reply_writer = ReplyWriter(decision, conversations, answers)
        self._link = link
        self._mails = mails
        self._spent = link.earlier_usage() if link else Budget()
        self._started = time.monotonic()

    @cached_property
    def mail(self) -> bytes:
        """The whole mail as it was submitted, with its attachments. Raises ShunterError once it has expired."""
        if self.decision.mail is None:
            return (self.decision.original_text or self.decision.text).encode()
        source = self._mails.load(self.decision.mail) if self._mails else None
        if source is None:
            raise ShunterError(f"the mail of {self.decision.id!r} is no longer stored; see SHUNTER_MAIL_TTL")
        return source

    @cached_property
    def ancestors(self) -> dict[str, tuple[Artifact, ...]]:
        """The artifacts of every step that this one depends on, directly or not, by step id and earliest first."""
        return {name: self._fetch(artifacts) for name, artifacts in self.step.ancestors.items()} if self.step else {}

    @cached_property
    def rejected(self) -> tuple[Artifact, ...]:
        """What this step attached before a review sent it back."""
        return self._fetch(self.step.rejected) if self.step else ()

    @property
    def elapsed(self) -> float:
        """The seconds since the job began."""
        return time.monotonic() - self._started

    @property
    def usage(self) -> Budget:
        """What `spend` has recorded, and the seconds taken. It includes those of an agent that died holding the job."""
        return replace(self._spent, seconds=round(self._spent.seconds + self.elapsed, 3))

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
            Cancelled: The step is no longer wanted.
            ValueError: An amount is negative.
        """
        if min(iterations, calls, tokens, handoffs) < 0:
            raise ValueError("an amount spent cannot be negative")
        self._spent = total([self._spent, Budget(iterations, calls, tokens, handoffs=handoffs)])
        self._check_in(None)

    def progress(self, note: str = "") -> None:
        """Report the usage so far, and keep the step from timing out for as long as its budget lasts.

        Args:
            note: What is happening, for `shunter plans` to show.

        Raises:
            OverBudget: The time taken is more than the contract allows.
            Cancelled: The step is no longer wanted.
        """
        self._check_in(str(note))

    def attach(self, kind: str, content: str) -> None:
        """Add an artifact to the result, for later steps and for whoever waits for the plan.

        Args:
            kind: What it is, such as `patch`. A later step's `needs` refers to it.
            content: The text to pass on.
        """
        self.outputs.append(make_artifact(kind, content))

    def changed(self, files: Iterable[str], lines: int | None = None) -> None:
        """Say what the finished change touched. The choice of topology learns from it.

        Args:
            files: The paths of the changed files, from the repository's root.
            lines: How many lines were added and removed.
        """
        self.changed_files, self.changed_lines = _names(files), lines

    def reply(self, text: str) -> None:
        """Answer the producer, if it asked for an answer. In a conversation, the reply is context for the next turn.

        Args:
            text: The whole reply, which replaces an earlier one. The producer has it for certain once the handler
                returns.

        Raises:
            InvalidMessage: The reply has more than a million characters.
        """
        self.reply_writer.replace(str(text or ""))

    def stream(self, text: str) -> None:
        """Send the next piece of the reply. The pieces together are the reply, which ends when the handler does.

        Args:
            text: The piece. An empty one is ignored.

        Raises:
            InvalidMessage: The reply has grown past a million characters.
        """
        self.reply_writer.stream(str(text or ""))

    def hold(self, seconds: float = HOLD_SECONDS) -> None:
        """Have every turn of this conversation sent to this scene, whatever it says. Call it before you ask the user.

        Like `release`, it does nothing if the request has no `conversation`.

        Args:
            seconds: How long the hold lasts unless you `release` it, at most a day.

        Raises:
            InvalidMessage: The time limit is out of range.
        """
        self.reply_writer.hold(seconds)

    def release(self) -> None:
        """Undo `hold`, so that turns are routed normally again. Follow-ups on the same topic still reach this scene."""
        self.reply_writer.release()

    def _check_in(self, note: str | None) -> None:
        if self._link:
            self._link.record_activity(self.usage, note)
        if over := self._overrun(Budget()):
            raise OverBudget(over)
        if self._link and (why := self._link.why_unwanted(started=True)):
            raise Cancelled(why)

    def _fetch(self, artifacts: tuple[Artifact, ...]) -> tuple[Artifact, ...]:
        return self._link.fetch(artifacts) if self._link else artifacts

    def _overrun(self, more: Budget) -> str | None:
        return overrun([self.usage, more], self.step.contract.budget) if self.step else None


Handler = Callable[[Job], object]


def _names(given: Iterable[str]) -> tuple[str, ...]:
    """Return the names as a tuple. A single string is one name, not its letters."""
    return (given,) if isinstance(given, str) else tuple(map(str, given))
