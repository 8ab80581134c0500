"""What comes back: an agent's result, the answer for the producer, and the change that was made."""

from dataclasses import dataclass, field
from typing import Literal

from shunter.messages.budget import Amount, Budget
from shunter.messages.decision import Decision
from shunter.messages.plan import Artifact

# `feedback` comes from `Client.feedback`, and the others from agents.
ResultStatus = Literal["done", "failed", "escalate", "progress", "rework", "not_mine", "feedback"]


@dataclass(frozen=True, slots=True)
class Result:
    """An agent's answer to one delivery.

    Args:
        delivery_id: Copied from the decision.
        status: How the attempt ended, or `progress` if it is still going.
        usage: What this attempt has spent in all.
        artifacts: What it hands to later steps.
        detail: Why it failed, escalated or sends steps back, or a note on its progress.
        files: The files that the agent changed or, when it escalates, those that it found to need the change.
        lines: How many lines it added and removed.
        steps: For `rework`, the ids of the steps to send back.
        scene: For `not_mine`, the right scene if it is known, or `none` if no scene is right.
        decision: For `not_mine` outside a plan, the message itself, in case the worker no longer keeps it.
    """

    delivery_id: str
    status: ResultStatus
    usage: Budget = field(default_factory=Budget)
    artifacts: tuple[Artifact, ...] = ()
    detail: str | None = None
    files: tuple[str, ...] = ()
    lines: Amount | None = None
    steps: tuple[str, ...] = ()
    scene: str | None = None
    decision: Decision | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """What the agents answered to a request.

    Args:
        text: The reply. The replies to the steps of a plan are joined in order, with a blank line between them.
            It is empty if the agent finished its work without a reply.
        decision: The request's decision. If the request was rerouted, this is the latest.
    """

    text: str
    decision: Decision


@dataclass(frozen=True, slots=True)
class Restart:
    """Tells the reader of a stream to discard the pieces so far, because another attempt at the answer follows."""

    def __str__(self) -> str:
        return "\n[The answer starts again.]\n"


@dataclass(frozen=True, slots=True)
class Outcome:
    """The change that a code request led to. `lines` counts those added and removed, and is None if not reported."""

    id: str
    repo: str
    text: str
    files: tuple[str, ...]
    lines: Amount | None = None
    v: Literal[1] = 1
