"""The stored state of a plan. It includes its queues and presets, so a new catalogue does not affect it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from shunter.catalog.presets import Presets
from shunter.catalog.section import Destination
from shunter.messages import Artifact, Budget, Decision, Step, TopologyName
from shunter.plans.budget import minus, total

StepStatus = Literal["waiting", "running", "done", "failed", "escalated", "cancelled", "abandoned"]


@dataclass(frozen=True, slots=True)
class StepRun:
    """The state of one step of a plan. Get it from `PlanRun.steps`.

    Attributes:
        step: The step as it was planned, with its `id`, `scene`, `text` and `contract`.
        destination: Where its messages are delivered.
        status: `waiting`, `running`, `done`, `failed`, `escalated`, `cancelled` (given up before it was sent) or
            `abandoned` (given up after it was sent).
        attempt: How many times it has been sent.
        released: When the latest attempt was sent, in seconds since the epoch.
        due: When the latest attempt times out, in seconds since the epoch.
        spent: What all of its attempts have used.
        artifacts: What its agent attached to the result.
        cause: Why its latest attempt failed or escalated, or None.
    """

    step: Step
    destination: Destination
    status: StepStatus = "waiting"
    attempt: int = 0
    released: float = 0.0
    due: float = 0.0
    spent: Budget = field(default_factory=Budget)
    artifacts: tuple[Artifact, ...] = ()
    cause: str | None = None

    @property
    def budget(self) -> Budget:
        """The budget in the step's contract, for all of its attempts together."""
        return self.step.contract.budget if self.step.contract else Budget()

    @property
    def left(self) -> Budget:
        """The part of the step's budget that is not spent."""
        return minus(self.budget, self.spent)

    @property
    def granted(self) -> Budget:
        """What the step has spent, or its whole budget if an agent may be spending it without having reported."""
        unreported = self.status in ("running", "abandoned") or (self.status == "done" and not self.destination.reports)
        return self.budget if unreported else self.spent


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanRun:
    """The state of a plan. Get it from `Client.plan` or `Client.wait_plan`.

    Attributes:
        format: The version of the stored format.
        decision: The decision that the plan carries out.
        budget: The most that the whole plan may be granted.
        steps: The state of each step, including the steps of topologies that were escalated from.
        status: `running`, `done`, `failed`, or `halted` if an agent overspent.
        cause: Why the plan failed or was halted, or None.
        escalations: The topologies that the plan has escalated from, oldest first.
        ladder: The destination of each larger topology, kept for an escalation.
        presets: The catalogue's contracts, kept for an escalation.
    """

    format: Literal[1] = 1
    decision: Decision
    budget: Budget
    steps: tuple[StepRun, ...]
    status: Literal["running", "done", "failed", "halted"] = "running"
    cause: str | None = None
    escalations: tuple[TopologyName, ...] = ()
    ladder: dict[TopologyName, Destination] = field(default_factory=dict)
    presets: Presets | None = None

    @property
    def id(self) -> str:
        """The id of the request."""
        return self.decision.id

    @property
    def due(self) -> float | None:
        """When the next running step times out, in seconds since the epoch, or None if no step is running."""
        return min((state.due for state in self.steps if state.status == "running"), default=None)

    @property
    def spent(self) -> Budget:
        """What all steps have used, and the handoffs between them."""
        return total([self._handoffs, *(state.spent for state in self.steps)])

    @property
    def granted(self) -> Budget:
        """What is spent or may still be spent by agents. It exceeds `budget` only after an agent has overspent."""
        return total([self._handoffs, *(state.granted for state in self.steps)])

    @property
    def _handoffs(self) -> Budget:
        return Budget(handoffs=sum(len(state.step.after) for state in self.steps if state.attempt))

    def before(self, state: StepRun) -> list[StepRun]:
        """Return the steps that the step `state` directly depends on."""
        return [other for other in self.steps if other.step.id in state.step.after]

    def updated(self, state: StepRun) -> "PlanRun":
        """Return a copy of the plan with `state` in place of the step that has its id."""
        return replace(self, steps=tuple(state if old.step.id == state.step.id else old for old in self.steps))

    def stopped(self) -> "PlanRun":
        """Return a copy of the plan with waiting steps `cancelled` and running steps `abandoned`."""
        given_up: dict[StepStatus, StepStatus] = {"waiting": "cancelled", "running": "abandoned"}
        return replace(self, steps=tuple(replace(s, status=given_up.get(s.status, s.status)) for s in self.steps))
