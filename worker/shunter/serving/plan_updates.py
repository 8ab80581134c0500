"""Applies an event to a stored plan. Any worker may do so, and it starts again if another changed the plan first."""

from collections.abc import Callable
from dataclasses import replace

from redis import Redis

from shunter.messages import Plan
from shunter.plans.artifacts import is_reference, with_contents
from shunter.plans.release import Release
from shunter.plans.run import Transition
from shunter.plans.state import PlanRun
from shunter.serving.publisher import Publisher
from shunter.transport.keys import Keys
from shunter.transport.outcomes import record_plan_outcome
from shunter.transport.plan_control import plan_failure
from shunter.transport.plan_store import load_contents, load_plan, with_artifacts
from shunter.transport.settlement import Settlement
from shunter.transport.stream_reader import Entry
from shunter.transport.traffic_sample import CorrectionEntry

# Takes a plan, and the queues that have refused one of its messages with their reasons.
Event = Callable[[PlanRun, dict[str, str]], Transition]


class PlanUpdater:
    """Stores a plan's next state, delivers its steps and deletes the entry that caused it, all at once."""

    def __init__(self, redis: Redis, keys: Keys, publisher: Publisher) -> None:
        self._redis, self._keys, self._publisher = redis, keys, publisher

    def apply(
        self,
        plan_id: str,
        event: Event,
        entry: Entry | None,
        correction: Callable[[], CorrectionEntry | None] = lambda: None,
    ) -> bool | None:
        """Return whether the event changed the plan, or None if there is no such plan. If not, `entry` stays.

        `correction` is called after the event, and what it returns is stored with the change.
        """
        refusing: dict[str, str] = {}
        while stored := load_plan(self._redis, self._keys, plan_id):
            run, revision = stored
            transition = event(run, refusing)
            if transition.run == run:
                return False
            releases = tuple(self._with_inputs(release, transition) for release in transition.releases)
            if lost := [release.destination.queue for release in releases if _lacks_inputs(release)]:
                refusing[lost[0]] = f"the artifacts that it needs are missing from {self._keys.artifacts(plan_id)}"
                continue
            settlement = self._settlement(replace(transition, releases=releases), revision, entry)
            settlement.correction = correction()
            [receipt] = self._publisher.settler.settle([settlement])
            if receipt.queue:
                refusing[receipt.queue] = f"{receipt.status}: {receipt.error}"
            elif receipt.status == "ok":
                self._publisher.count_transition(transition)
                if transition.ends and transition.run.status == "done":
                    record_plan_outcome(self._redis, self._keys, transition.run)
                return True
            elif receipt.status != "stale":
                return False
        return None

    def _settlement(self, transition: Transition, revision: str, entry: Entry | None) -> Settlement:
        settler, run = self._publisher.settler, transition.run
        settlement = settler.advanced(entry, transition, revision)
        if transition.ends and run.status in ("failed", "halted"):
            settlement.dead = plan_failure(with_artifacts(self._redis, self._keys, run, transition.contents))
        if transition.previous and run.decision.rerouted_from != transition.previous.decision.rerouted_from:
            settler.keep_decision(settlement, replace(run.decision, plan=Plan(run.budget, (run.steps[-1].step,))))
        return settlement

    def _with_inputs(self, release: Release, transition: Transition) -> Release:
        """Put the content of a step's direct inputs in its message, since any agent expects to find it there."""
        step = release.decision.step
        assert step
        unstored = (artifact for artifact in step.artifacts if artifact.sha256 not in transition.contents)
        contents = load_contents(self._redis, self._keys, transition.run.id, unstored) | transition.contents
        step = replace(step, artifacts=with_contents(step.artifacts, contents))
        return replace(release, decision=replace(release.decision, step=step))


def _lacks_inputs(release: Release) -> bool:
    return release.decision.step is not None and any(map(is_reference, release.decision.step.artifacts))
