"""Drives a plan through the supervisor's rules by hand, with no Redis and no real time."""

from shunter.messages import Budget, Result
from shunter.plans.artifacts import make_artifact
from shunter.plans.run import begin, expire, report
from tests.plans.samples import catalog, decision, with_plan

PATCH = make_artifact("patch", "+ one line")


class DrivenPlan:
    """A plan that began at time 0, and the latest message that it has sent for each step."""

    def __init__(self, chosen=None, steps=(), limits=None, **config):
        self.sent = {}
        self.take(begin(with_plan(chosen or decision(), limits, catalog(**config), steps), catalog(**config), 0))

    def take(self, transition):
        """Return the ids of the steps that the transition sends."""
        self.transition, self.run = transition, transition.run
        self.sent.update({release.decision.step.id: release.decision for release in transition.releases})
        self.last = [release.decision.step.id for release in transition.releases]
        return self.last

    def answer(self, name, status="done", *artifacts, now=1, detail=None, attempt=None, steps=(), files=(), **usage):
        delivery = f"r#{name}.{attempt}" if attempt else self.sent[name].delivery_id
        result = Result(delivery, status, Budget(**usage), artifacts, detail, steps=steps, files=files)
        return self.take(report(self.run, result, now))

    def wait(self, now, in_queue=()):
        return self.take(expire(self.run, now, in_queue=in_queue))

    @property
    def statuses(self):
        return {state.step.id: state.status for state in self.run.steps}
