"""The stored state of a plan. It includes its queues and presets, so a new catalogue does not affect it."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from shunter.catalog.presets import PlanRules, Presets
from shunter.catalog.section import Destination
from shunter.messages import Artifact, Budget, Decision, Step, TopologyName
from shunter.plans.budget import largest, minus, total

StepStatus = Literal["waiting", "running", "done", "failed", "escalated", "cancelled", "abandoned"]
PlanStatus = Literal["running", "awaiting_approval", "done", "failed", "halted", "cancelled"]


@dataclass(frozen=True, slots=True)
class Attempt:
    """One delivery of a step. Times are in seconds since the epoch.

    Attributes:
        number: Its position among the step's attempts, from 1.
        budget: What its contract granted.
        timeout: The seconds that its agent may go without reporting.
        usage: What it has used so far.
        taken: When an agent took it, or None while it waits in the queue.
        reported: When its agent last reported, or None.
        status: `open` while its result may be used, even after it has timed out. `superseded` if only its usage still
            counts. `answered` once its result has come.
    """

    number: int
    budget: Budget
    timeout: float
    usage: Budget = field(default_factory=Budget)
    taken: float | None = None
    reported: float | None = None
    status: Literal["open", "superseded", "answered"] = "open"


@dataclass(frozen=True, slots=True)
class StepRun:
    """The state of one step of a plan. Get it from `PlanRun.steps`. Times are in seconds since the epoch.

    Attributes:
        step: The step as it was planned, with its `id`, `scene`, `text` and `contract`.
        destination: Where its messages are delivered.
        status: `waiting`, `running` (sent to its queue), `done`, `failed`, `escalated`, `cancelled` (given up before
            it was sent) or `abandoned` (given up after it was sent).
        attempt: How many times it has been sent.
        released: When the latest attempt was sent.
        due: When the supervisor next acts on the step, unless its agent reports first.
        spent: What all of its attempts have used, as far as their agents have reported.
        artifacts: What its agent attached to the result.
        cause: Why its latest attempt failed, escalated or was sent back, or None.
        attempts: Each time that it was sent.
        progress: The note of its agent's latest progress report, or None.
        progress_at: When that note came, or None.
        files: The files that its agent says it changed.
        lines: How many lines its agent says it changed, or None.
        rework: Why a later step last sent it back, or None.
        rerouted_from: For a part of a composite request, the scenes that had it before and were wrong.
        routed_by: For such a part, the `detail` of the decision that rerouted it.
        raised_budget: The budget that replaces its contract's after a rework or a replay, or None.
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
    attempts: tuple[Attempt, ...] = ()
    progress: str | None = None
    progress_at: float | None = None
    files: tuple[str, ...] = ()
    lines: int | None = None
    rework: str | None = None
    rerouted_from: tuple[str | None, ...] = ()
    routed_by: str | None = None
    raised_budget: Budget | None = None

    @property
    def budget(self) -> Budget:
        """The step's budget, for all of its attempts together."""
        return self.raised_budget or self.planned_budget

    @property
    def planned_budget(self) -> Budget:
        """The budget in the step's contract, before any rework or replay."""
        return self.step.contract.budget if self.step.contract else Budget()

    @property
    def left(self) -> Budget:
        """The part of the step's budget that is not spent."""
        return minus(self.budget, self.spent)

    @property
    def granted(self) -> Budget:
        """What the step has spent, or its whole budget if an agent may be spending it without having reported."""
        unreported = self.status in ("running", "abandoned") or (self.status == "done" and not self.destination.reports)
        # A result can arrive a moment after the step's time ran out. That must not take seconds from other steps.
        spent = replace(self.spent, seconds=min(self.spent.seconds, self.budget.seconds))
        return largest(self.budget, spent) if unreported else spent

    @property
    def unfinished(self) -> bool:
        """Whether the step is `waiting` or `running`."""
        return self.status in ("waiting", "running")

    @property
    def queued(self) -> bool:
        """Whether the step has been sent and no agent is known to have taken it."""
        return self.status == "running" and self.attempts[-1].taken is None


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanRun:
    """The state of a plan. Get it from `Client.plan` or `Client.wait_plan`.

    Attributes:
        format: The version of the stored format.
        decision: The decision that the plan carries out.
        budget: The most that the whole plan may be granted.
        steps: The state of each step, including the steps of topologies that were escalated from.
        status: `running` or `awaiting_approval`, and in the end `done`, `failed`, `cancelled`, or `halted` if agents
            overspent.
        cause: Why the plan failed, was halted or was cancelled, or None.
        escalations: The topologies that the plan has escalated from, oldest first.
        reworks: How many times steps have been sent back.
        approved: Whether a person has approved the plan since it began or last escalated.
        approvals: How many times it has been approved.
        rules: The catalogue's rules for waiting, retries, rework and approval.
        ladder: The destination of each larger topology, kept for an escalation.
        presets: The catalogue's contracts, kept for an escalation or a rework.
        subagent_files: The most files that an escalation gives to SUBAGENT.
    """

    format: Literal[1] = 1
    decision: Decision
    budget: Budget
    steps: tuple[StepRun, ...]
    status: PlanStatus = "running"
    cause: str | None = None
    escalations: tuple[TopologyName, ...] = ()
    reworks: int = 0
    approved: bool = False
    approvals: int = 0
    rules: PlanRules = field(default_factory=PlanRules)
    ladder: dict[TopologyName, Destination] = field(default_factory=dict)
    presets: Presets | None = None
    subagent_files: int = 3

    @property
    def id(self) -> str:
        """The id of the request."""
        return self.decision.id

    @property
    def ended(self) -> bool:
        """Whether the plan is neither running nor awaiting approval."""
        return self.status not in ("running", "awaiting_approval")

    @property
    def due(self) -> float | None:
        """When the supervisor next acts on the plan: infinity if only approval is awaited, and None if nothing is."""
        times = [state.due for state in self.steps if state.unfinished and state.due]
        return min(times, default=math.inf if self.status == "awaiting_approval" else None)

    @property
    def spent(self) -> Budget:
        """What all steps have used so far, and the handoffs between them."""
        return total([self._handoffs, *(state.spent for state in self.steps)])

    @property
    def granted(self) -> Budget:
        """What is spent or may still be spent by agents. It exceeds `budget` only after agents have overspent."""
        return total([self._handoffs, *(state.granted for state in self.steps)])

    @property
    def committed(self) -> Budget:
        """What is granted, and what the waiting steps will be. The rest of `budget` is free for rework."""
        waiting = [state for state in self.steps if state.status == "waiting"]
        handoffs = Budget(handoffs=sum(len(state.step.after) for state in waiting if not state.attempt))
        return total([self.granted, handoffs, *(state.left for state in waiting)])

    @property
    def _handoffs(self) -> Budget:
        return Budget(handoffs=sum(len(state.step.after) for state in self.steps if state.attempt))

    def before(self, state: StepRun) -> list[StepRun]:
        """Find the steps that a step directly depends on.

        Args:
            state: One of `steps`.

        Returns:
            The steps in its `after`, in the plan's order.
        """
        return [other for other in self.steps if other.step.id in state.step.after]

    def ancestors(self, state: StepRun) -> list[StepRun]:
        """Find the steps that a step depends on, directly or through others.

        Args:
            state: One of `steps`.

        Returns:
            Those steps, each after the ones that it depends on.
        """
        ids = set(state.step.after)
        for other in reversed(self.steps):
            if other.step.id in ids:
                ids.update(other.step.after)
        return [other for other in self.steps if other.step.id in ids]

    def updated(self, state: StepRun) -> "PlanRun":
        """Replace the state of one step.

        Args:
            state: The step's new state.

        Returns:
            A copy of the plan.
        """
        return replace(self, steps=tuple(state if old.step.id == state.step.id else old for old in self.steps))

    def stopped(self) -> "PlanRun":
        """Give up the unfinished steps.

        Returns:
            A copy of the plan with waiting steps `cancelled` and running steps `abandoned`.
        """
        given_up: dict[StepStatus, StepStatus] = {"waiting": "cancelled", "running": "abandoned"}
        return replace(self, steps=tuple(replace(s, status=given_up.get(s.status, s.status)) for s in self.steps))
