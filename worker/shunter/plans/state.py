"""The stored state of a running plan. It holds all that the plan needs, so a catalogue swap does not touch it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from shunter.catalog.presets import Presets
from shunter.catalog.section import Destination
from shunter.messages import Artifact, Budget, Decision, Step, TopologyName
from shunter.plans.budget import minus, total

# `cancelled` was not in an agent's hands when the plan gave it up, and `abandoned` was.
StepStatus = Literal["waiting", "running", "done", "failed", "escalated", "cancelled", "abandoned"]


@dataclass(frozen=True, slots=True)
class StepRun:
    """`released` and `due` are epoch seconds of the current attempt. `spent` covers every attempt."""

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
        return self.step.contract.budget if self.step.contract else Budget()

    @property
    def left(self) -> Budget:
        return minus(self.budget, self.spent)

    @property
    def granted(self) -> Budget:
        """What the step has used, or all of its budget while an agent may be using it unseen."""
        unseen = self.status in ("running", "abandoned") or (self.status == "done" and not self.destination.reports)
        return self.budget if unseen else self.spent


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanRun:
    """`steps` keeps the steps of earlier topologies too. `ladder` and `presets` are there only for escalation."""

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
        return self.decision.id

    @property
    def due(self) -> float | None:
        """When the next silent step times out."""
        return min((state.due for state in self.steps if state.status == "running"), default=None)

    @property
    def spent(self) -> Budget:
        return total([self._handoffs, *(state.spent for state in self.steps)])

    @property
    def granted(self) -> Budget:
        """What is spent or in agents' hands. It exceeds `budget` only after an agent has overspent."""
        return total([self._handoffs, *(state.granted for state in self.steps)])

    @property
    def _handoffs(self) -> Budget:
        return Budget(handoffs=sum(len(state.step.after) for state in self.steps if state.attempt))

    def before(self, state: StepRun) -> list[StepRun]:
        return [other for other in self.steps if other.step.id in state.step.after]

    def updated(self, state: StepRun) -> "PlanRun":
        return replace(self, steps=tuple(state if old.step.id == state.step.id else old for old in self.steps))

    def stopped(self) -> "PlanRun":
        """The same run with every open step given up."""
        given_up: dict[StepStatus, StepStatus] = {"waiting": "cancelled", "running": "abandoned"}
        return replace(self, steps=tuple(replace(s, status=given_up.get(s.status, s.status)) for s in self.steps))
