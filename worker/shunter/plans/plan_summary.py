"""A plan in brief, without contracts and artifacts, for `shunter plans`, the HTTP API and the review page."""

from dataclasses import dataclass

from shunter.messages import Budget, TopologyName
from shunter.plans.control import passed_limits
from shunter.plans.state import PlanRun, PlanStatus, StepRun, StepStatus


@dataclass(frozen=True, slots=True)
class StepSummary:
    """One step. The fields are those of `StepRun`, and `queued` is true while no agent is known to have taken it."""

    id: str
    queue: str
    status: StepStatus
    queued: bool
    attempt: int
    spent: Budget
    budget: Budget
    progress: str | None
    progress_at: float | None
    cause: str | None


@dataclass(frozen=True, slots=True)
class PlanSummary:
    """One plan. The fields are those of `PlanRun` and its decision.

    `committed` is the amount that `approve_above` is compared with, and `above` has the limits that it passes.
    """

    id: str
    status: PlanStatus
    text: str
    subject: str | None
    catalog_name: str | None
    topology: TopologyName | None
    spent: Budget
    committed: Budget
    above: dict[str, float]
    budget: Budget
    cause: str | None
    steps: tuple[StepSummary, ...]


def summarise(run: PlanRun) -> PlanSummary:
    """Return the summary of a plan."""
    return PlanSummary(
        id=run.id,
        status=run.status,
        text=run.decision.text,
        subject=run.decision.subject,
        catalog_name=run.decision.catalog_name,
        topology=run.decision.topology.name if run.decision.topology else None,
        spent=run.spent,
        committed=run.committed,
        above=passed_limits(run, run.rules.approve_above),
        budget=run.budget,
        cause=run.cause,
        steps=tuple(map(_summarise_step, run.steps)),
    )


def _summarise_step(state: StepRun) -> StepSummary:
    return StepSummary(
        id=state.step.id,
        queue=state.destination.queue,
        status=state.status,
        queued=state.queued,
        attempt=state.attempt,
        spent=state.spent,
        budget=state.budget,
        progress=state.progress,
        progress_at=state.progress_at,
        cause=state.cause,
    )
