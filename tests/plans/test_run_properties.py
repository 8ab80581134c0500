"""Random plans against random agents. The checks use only what agents see and say, not the run's own accounts."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from shunter.messages import DIMENSIONS, Artifact, Budget, Limits, Result, from_json, to_json
from shunter.plans.artifacts import make_artifact
from shunter.plans.run import PlanRun, begin, expire, report
from tests.plans import samples
from tests.plans.samples import with_plan

CATALOGS = [samples.catalog(), samples.catalog(topologies={"MULTIAGENT": {"queue": "unaware"}})]
COUNTED = ("iterations", "calls", "tokens")
REQUESTS = st.tuples(samples.code_decisions, st.just(())) | st.tuples(
    st.just(samples.decision()), samples.composite_steps()
)


class Supervision(RuleBasedStateMachine):
    @initialize(request=REQUESTS, limits=samples.limits, catalog=st.sampled_from(CATALOGS))
    def start(self, request, limits, catalog):
        chosen, steps = request
        planned = with_plan(chosen, limits, catalog, steps)
        if planned.plan is None:
            planned = with_plan(chosen, Limits(), catalog, steps)
        self.root, self.now = planned.plan.budget, 1.8e9
        self.sent, self.open, self.handed, self.used = [], {}, {}, Counter()
        self.overspent = False
        self.apply(begin(planned, catalog, self.now))

    def apply(self, transition):
        self.run = from_json(PlanRun, to_json(transition.run))
        for release in transition.releases:
            self.receive(release.decision, release.destination.reports)

    def receive(self, message, reports):
        name = message.step.id
        after = next(step.after for step in message.plan.steps if step.id == name)
        assert message.delivery_id not in {earlier.delivery_id for earlier in self.sent}, "released twice"
        assert message.step.attempt == 1 + sum(earlier.step.id == name for earlier in self.sent)
        assert name not in self.handed, "released after it was done"
        assert name not in self.open, "released while its last attempt still ran"
        assert set(after) <= set(self.handed), "released early"
        assert message.step.artifacts == tuple(artifact for earlier in after for artifact in self.handed[earlier])
        assert not self.overspent
        self.sent.append(message)
        self.used["retries"] += message.step.attempt > 1
        self.used["handoffs"] += len(after) * (message.step.attempt == 1)
        if reports:
            self.open[name] = (message, self.now + message.step.contract.budget.seconds)
        else:
            self.handed[name] = ()
            self.used.update({name: getattr(message.step.contract.budget, name) for name in COUNTED})

    @precondition(lambda self: self.open)
    @rule(
        pick=st.integers(0, 7),
        status=st.sampled_from(["done", "done", "done", "failed", "escalate"]),
        share=st.sampled_from([0, 0.3, 0.3, 0.6, 1, 1, 1, 1, 1, 1.5]),
        intact=st.sampled_from([True] * 5 + [False]),
    )
    def an_agent_answers(self, pick, status, share, intact):
        message, _ = self.open.pop(sorted(self.open)[pick % len(self.open)])
        granted = message.step.contract.budget
        usage = {name: int(getattr(granted, name) * share) for name in COUNTED}
        artifact = make_artifact("note", message.delivery_id) if intact else Artifact("note", "altered", "0")
        heard = any(state.step.id == message.step.id and state.status == "running" for state in self.run.steps)
        overspends = any(usage[name] > getattr(granted, name) for name in COUNTED)
        self.overspent |= heard and overspends
        self.used.update({name: min(usage[name], getattr(granted, name)) for name in COUNTED})
        if status != "failed" and intact:
            self.handed[message.step.id] = (artifact,)
        self.apply(report(self.run, Result(message.delivery_id, status, Budget(**usage), (artifact,)), self.now))

    @rule(pick=st.integers(0, 50), status=st.sampled_from(["done", "failed", "escalate"]))
    def a_duplicate_or_late_result_changes_nothing(self, pick, status):
        message = self.sent[pick % len(self.sent)]
        if all(message is not waiting for waiting, _ in self.open.values()):
            transition = report(self.run, Result(message.delivery_id, status, Budget(tokens=10**9)), self.now)
            assert transition.run is self.run
            assert not transition.releases

    @rule(seconds=st.sampled_from([0.5, 20, 250, 700]))
    def time_passes(self, seconds):
        self.wait_until(self.now + seconds)

    def wait_until(self, now):
        self.now = now
        self.open = {name: (message, due) for name, (message, due) in self.open.items() if due > now}
        self.apply(expire(self.run, now))
        assert not expire(self.run, now).releases or self.run.due <= now

    @invariant()
    def budget_is_conserved(self):
        assert self.run.budget == self.root
        for name in (*COUNTED, "retries", "handoffs"):
            outstanding = sum(getattr(message.step.contract.budget, name) for message, _ in self.open.values())
            assert self.used[name] + outstanding <= getattr(self.root, name)
        if self.overspent:
            assert self.run.status == "halted"
            return
        for name in DIMENSIONS:
            assert getattr(self.run.spent, name) <= getattr(self.run.granted, name) <= getattr(self.root, name)

    @invariant()
    def a_running_plan_has_a_timer_and_an_ended_one_has_nothing_open(self):
        assert (self.run.status == "running") == (self.run.due is not None)
        if self.run.status != "running":
            assert not {state.status for state in self.run.steps} & {"waiting", "running"}
            assert (self.run.status == "done") == (self.run.cause is None)
        if self.run.status == "done":
            assert self.run.steps[-1].step.id in self.handed

    def teardown(self):
        """Every plan ends, even if no agent ever answers again."""
        if not hasattr(self, "run"):
            return
        for _ in range(self.root.retries + len(self.run.steps)):
            if self.run.due is not None:
                self.wait_until(max(self.run.due, self.now))
        assert self.run.status != "running"


TestSupervision = Supervision.TestCase
TestSupervision.settings = settings(derandomize=True, deadline=None, max_examples=200, stateful_step_count=15)
