"""Catalogues, decisions and strategies that the tests of plans share."""

from dataclasses import replace

from hypothesis import strategies as st

from shunter.catalog.model import Catalog, Config, Scene
from shunter.layers.findings import RequestState, Verdict
from shunter.messages import ComplexityVector, Decision, Limits, Request, Step, Topology
from shunter.router.decision import build_decision

SCENES = (Scene(name="code", kind="code", reports=True), Scene(name="asks", reports=True), Scene(name="mute"))


def catalog(**config):
    return Catalog(config=Config(**config), scenes=SCENES)


def decision(scene="code", topology=None, shape="swarm", groups=2, text="rename it"):
    files = tuple(f"f{number}.py" for number in range(groups))
    if topology:
        topology = Topology(topology, 0.7, ComplexityVector(), files, "because", tuple((f,) for f in files), shape)
    queue = f"agents.{scene}"
    return Decision(
        id="r", delivery_id="r", text=text, scene=scene, queue=queue, layer="fuzzy", topology=topology, catalog="c"
    )


def with_plan(chosen, limits, catalog, steps=()):
    """The decision that the router builds for this scene, topology and steps."""
    request, verdict = Request(chosen.id, chosen.text, budget=limits), Verdict(chosen.layer, chosen.scene)
    state = RequestState(request, chosen.text, verdict=verdict, steps=tuple(steps), topology=chosen.topology)
    return replace(build_decision(state, catalog, chosen.catalog, started=0), elapsed_ms=0.0)


def step(name, scene="asks", after=()):
    return Step(name, scene, f"do {name}", tuple(after))


def _limit(most):
    return st.none() | st.integers(0, most)


limits = st.none() | st.builds(
    Limits,
    iterations=_limit(60),
    calls=_limit(100),
    tokens=_limit(400_000),
    seconds=st.none() | st.floats(0, 5000),
    retries=_limit(8),
    handoffs=_limit(20),
)

code_decisions = st.builds(
    decision,
    topology=st.sampled_from(["FASTPATH", "SUBAGENT", "MULTIAGENT", "DEEPRESEARCH"]),
    shape=st.sampled_from(["swarm", "pipeline"]),
    groups=st.integers(0, 4),
)


@st.composite
def composite_steps(draw):
    steps = []
    for number in range(draw(st.integers(1, 5))):
        after = [earlier.id for earlier in steps if draw(st.booleans())]
        steps.append(step(f"part-{number}", draw(st.sampled_from(["asks", "asks", "mute", None])), after))
    return steps
