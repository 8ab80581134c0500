"""What workers add to an answer's stream: the decision, whose replies count, and why none will come."""

from collections.abc import Mapping
from dataclasses import dataclass

from shunter.messages import Decision, adapter, agent_json
from shunter.plans.attempts import delivery_id
from shunter.plans.replanning import current_steps
from shunter.plans.run import Transition
from shunter.plans.state import PlanRun, StepRun
from shunter.transport.answer_assembly import Part

Entry = Mapping[str, str]


@dataclass(slots=True)
class AnswerUpdate:
    """Entries for an answer's stream, each as its names and values in turn. With `ttl`, they begin the stream."""

    key: str
    entries: list[list[str]]
    ttl: int | None = None

    def add(self, entry: Entry) -> None:
        self.entries.append([word for pair in entry.items() for word in pair])


def decision_entry(decision: Decision) -> Entry:
    """Return the entry for a new decision. Without a plan, the reply to its one message is the answer."""
    entry = {"decision": agent_json(decision)}
    if not decision.plan:
        entry["parts"] = _json([Part((decision.delivery_id,))])
    return entry


def plan_entry(transition: Transition) -> Entry:
    """Return the entry for a plan's next state. It is empty if nothing has changed for a reader."""
    run = transition.run
    previous = transition.previous
    if run.ended and run.status != "done":
        failure = {"error": f"the request's plan ended as {run.status}", "detail": run.cause or ""}
        return failure if transition.ends else {}
    entry = {}
    if previous and previous.decision != run.decision:
        entry["decision"] = agent_json(run.decision)
    if previous is None or previous.ended or _parts(previous) != _parts(run):
        entry["parts"] = _json(_parts(run))
    return entry


def _parts(run: PlanRun) -> list[Part]:
    return [_part(run, state) for state in current_steps(run)]


def _part(run: PlanRun, state: StepRun) -> Part:
    if not state.destination.reports:
        # Such a step is `done` as soon as it has been sent.
        return Part((delivery_id(run, state),) if state.status == "done" else ())
    is_done = state.status == "done"
    usable = "answered" if is_done else "open"
    attempts = [attempt for attempt in reversed(state.attempts) if attempt.status == usable]
    deliveries = tuple(delivery_id(run, state, attempt.number) for attempt in attempts)
    return Part(deliveries, "done" if is_done else "supervised")


def _json(parts: list[Part]) -> str:
    return adapter(list[Part]).dump_json(parts).decode()
