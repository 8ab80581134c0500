"""Random plans against random agents and operators. The checks use what agents see and say, not the run's accounts."""

import math
from collections import Counter
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from shunter.messages import Artifact, Budget, Decision, Limits, Result, to_json
from shunter.plans.artifacts import make_artifact
from shunter.plans.control import approve, asked_budget, cancel
from shunter.plans.run import Transition, begin, expire, report
from shunter.transport.plan_store import parse_plan
from tests.plans import samples
from tests.plans.samples import with_plan

APPROVAL_TOKENS = 90_000
CATALOGS = [
    samples.catalog(plans={"retry_seconds": 0}),
    samples.catalog(topologies={"MULTIAGENT": {"queue": "unaware"}}),
    samples.catalog(approve_above={"tokens": APPROVAL_TOKENS}),
]
COUNTED = ("iterations", "calls", "tokens")
REQUESTS = st.tuples(samples.code_decisions, st.just(())) | st.tuples(
    st.just(samples.decision()), samples.composite_steps()
)
SHARES = st.sampled_from([0, 0.1, 0.1, 0.3, 0.3, 0.3, 0.6, 0.6, 1, 1, 1, 1.5])


@dataclass
class Delivery:
    """A message, and what its agent has reported."""

    message: Decision
    answered: bool
    usage: Counter = field(default_factory=Counter)

    def unspent(self, name):
        return max(getattr(self.message.step.contract.budget, name) - self.usage[name], 0)


class Supervision(RuleBasedStateMachine):
    @initialize(request=REQUESTS, limits=samples.limits, catalog=st.sampled_from(CATALOGS))
    def start(self, request, limits, catalog):
        chosen, steps = request
        planned = with_plan(chosen, limits, catalog, steps)
        if planned.plan is None:
            planned = with_plan(chosen, Limits(), catalog, steps)
        self.root, self.now = planned.plan.budget, 1.8e9
        self.deliveries, self.handed, self.endings = [], {}, 0
        self.needs_approval = catalog.config.plans.approve_above is not None
        # Whether an agent has passed its contract, and whether one has spent on an attempt that had been replaced.
        self.overspent = self.spent_late = self.cancelled = False
        self.apply(begin(planned, catalog, self.now))

    def apply(self, transition):
        self.run = parse_plan(to_json(transition.run))
        self.endings += transition.ends
        for release in transition.releases:
            self.receive(release.decision)

    def receive(self, message):
        step = message.step
        after = next(planned.after for planned in message.plan.steps if planned.id == step.id)
        assert (self.overspent, self.cancelled) == (False, False)
        assert step.attempt == 1 + sum(earlier.message.step.id == step.id for earlier in self.deliveries)
        assert set(after) <= set(step.ancestors) <= set(self.handed), "released early"
        assert step.artifacts == tuple(artifact for earlier in after for artifact in step.ancestors[earlier])
        assert all(artifacts in self.handed[name] for name, artifacts in step.ancestors.items())
        self.deliveries.append(Delivery(message, answered=not step.reports))
        if not step.reports:
            self.handed[step.id] = [()]
        # Whatever has happened, a step is granted only what is neither spent nor held by another step.
        for name in COUNTED:
            assert self.reported(name) + self.held(name) <= getattr(self.root, name)

    def reported(self, name):
        return sum(delivery.usage[name] for delivery in self.deliveries)

    def held(self, name):
        """What agents may still spend on the latest attempt of each step that is not over."""
        latest = {delivery.message.step.id: delivery for delivery in self.deliveries}
        running = {state.step.id for state in self.run.steps if state.status == "running"}
        may_spend = [one for step, one in latest.items() if step in running or not one.message.step.reports]
        return 0 if self.spent_late else sum(delivery.unspent(name) for delivery in may_spend)

    def unanswered(self):
        return [delivery for delivery in self.deliveries if not delivery.answered]

    def spend(self, delivery, share):
        step = delivery.message.step
        usage = Counter({name: int(getattr(step.contract.budget, name) * share) for name in COUNTED})
        state = next(state for state in self.run.steps if state.step.id == step.id)
        self.spent_late |= usage != delivery.usage and (state.attempt != step.attempt or state.status != "running")
        self.overspent |= not self.run.ended and any(usage[n] > getattr(step.contract.budget, n) for n in COUNTED)
        delivery.usage |= usage
        return Budget(**usage)

    @precondition(lambda self: self.unanswered())
    @rule(
        pick=st.integers(1, 4),
        status=st.sampled_from(["done"] * 6 + ["failed", "escalate", "rework"]),
        share=SHARES,
        intact=st.sampled_from([True] * 9 + [False]),
    )
    def an_agent_answers(self, pick, status, share, intact):
        delivery = self.unanswered()[-pick % len(self.unanswered())]
        message, delivery.answered = delivery.message, True
        was_done = self.run.status == "done"
        artifacts = (make_artifact("note", message.delivery_id) if intact else Artifact("note", "altered", "0"),)
        if intact and status in ("done", "escalate"):
            self.handed.setdefault(message.step.id, []).append(artifacts)
        result = Result(message.delivery_id, status, self.spend(delivery, share), artifacts)
        self.apply(report(self.run, result, self.now))
        assert was_done or self.run.status != "done" or status != "rework"

    @precondition(lambda self: any(one.message.step.ancestors for one in self.unanswered()))
    @rule(pick=st.integers(0, 7), share=st.sampled_from([0, 0.3]))
    def a_step_sends_one_of_its_ancestors_back(self, pick, share):
        delivery = [one for one in self.unanswered() if one.message.step.ancestors][-1]
        ancestors, delivery.answered = list(delivery.message.step.ancestors), True
        steps, was_done = (ancestors[pick % len(ancestors)],), self.run.status == "done"
        result = Result(delivery.message.delivery_id, "rework", self.spend(delivery, share), steps=steps)
        self.apply(report(self.run, result, self.now))
        assert was_done or self.run.status != "done"

    @precondition(lambda self: self.unanswered())
    @rule(pick=st.integers(1, 4), share=SHARES)
    def an_agent_reports_progress(self, pick, share):
        delivery = self.unanswered()[-pick % len(self.unanswered())]
        self.apply(
            report(self.run, Result(delivery.message.delivery_id, "progress", self.spend(delivery, share)), self.now)
        )

    @precondition(lambda self: any(one.answered for one in self.deliveries))
    @rule(pick=st.integers(0, 50), status=st.sampled_from(["done", "failed", "escalate", "progress", "rework"]))
    def a_duplicate_changes_nothing(self, pick, status):
        answered = [delivery.message for delivery in self.deliveries if delivery.answered]
        duplicate = Result(answered[pick % len(answered)].delivery_id, status, Budget(tokens=10**9))
        transition = report(self.run, duplicate, self.now)
        assert (transition.run, transition.releases) == (self.run, ())

    @rule(seconds=st.sampled_from([0.5, 20, 250, 700]), queues_are_read=st.booleans())
    def time_passes(self, seconds, queues_are_read):
        self.wait_until(self.now + seconds, [] if queues_are_read else [state.step.id for state in self.run.steps])

    @precondition(lambda self: self.run.status == "awaiting_approval")
    @rule()
    def an_operator_approves(self):
        self.needs_approval = False
        self.apply(Transition(approve(self.run, self.now, Limits(**asked_budget(self.run))), previous=self.run))
        self.wait_until(self.now)

    @precondition(lambda self: not self.run.ended and len(self.deliveries) > 3)
    @rule()
    def an_operator_cancels(self):
        self.cancelled = True
        self.apply(Transition(cancel(self.run), previous=self.run))

    def wait_until(self, now, in_queue=()):
        self.now = now
        self.apply(expire(self.run, now, in_queue=in_queue))

    @invariant()
    def every_report_counts_once_and_the_budget_is_conserved(self):
        assert self.run.budget == self.root
        for name in COUNTED:
            assert getattr(self.run.spent, name) == self.reported(name)
            within = self.reported(name) + self.held(name) <= getattr(self.root, name)
            assert within or (self.run.ended and (self.overspent or self.spent_late))
        for name in ("seconds", "retries", "handoffs"):
            assert getattr(self.run.granted, name) <= getattr(self.root, name)
        assert not self.overspent or self.run.status == "halted"
        assert not self.cancelled or self.run.status == "cancelled"

    @invariant()
    def nothing_above_the_approval_limit_is_granted_before_an_approval(self):
        if self.needs_approval and not (self.overspent or self.spent_late):
            assert self.reported("tokens") + self.held("tokens") <= APPROVAL_TOKENS

    @invariant()
    def a_running_plan_has_a_timer_and_a_plan_ends_once_with_nothing_open(self):
        assert (self.run.ended, self.endings) == (self.run.due is None, int(self.run.ended))
        assert self.run.status != "running" or self.run.due < math.inf
        if self.run.ended:
            assert not any(state.unfinished for state in self.run.steps)
            assert (self.run.status == "done") == (self.run.cause is None)
        if self.run.status == "done":
            assert self.run.steps[-1].status == "done"
            assert self.run.steps[-1].step.id in self.handed

    def teardown(self):
        """Every plan ends once it is approved, even if no agent ever answers again."""
        if not hasattr(self, "run"):
            return
        if self.run.status == "awaiting_approval":
            self.an_operator_approves()
        for _ in range(3 * (self.root.retries + len(self.run.steps))):
            if not self.run.ended:
                self.wait_until(max(self.run.due, self.now))
        assert self.run.ended


TestSupervision = Supervision.TestCase
TestSupervision.settings = settings(derandomize=True, deadline=None, max_examples=200, stateful_step_count=25)
