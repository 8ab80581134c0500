from dataclasses import replace

import pytest
from hypothesis import given, settings

from shunter.catalog.loader import load_catalog
from shunter.catalog.presets import Presets
from shunter.errors import CatalogError
from shunter.messages import DIMENSIONS, Limits
from shunter.plans.drafts import LADDER, MAX_GROUPS
from tests.plans import samples
from tests.plans.samples import catalog, decision, step, with_plan


def shape_of(planned):
    return {step.id: step.after for step in planned.plan.steps}


@pytest.mark.parametrize(
    ("topology", "shape", "expected"),
    [
        ("FASTPATH", "swarm", {"fastpath": ()}),
        ("SUBAGENT", "swarm", {"subagent": ()}),
        ("MULTIAGENT", "swarm", {"group-1": (), "group-2": (), "review": ("group-1", "group-2")}),
        ("MULTIAGENT", "pipeline", {"group-1": (), "group-2": ("group-1",), "review": ("group-1", "group-2")}),
        ("DEEPRESEARCH", "swarm", {"explore": (), "read": ("explore",), "synthesise": ("read",)}),
    ],
)
def test_each_topology_has_its_steps(topology, shape, expected):
    assert shape_of(with_plan(decision(topology=topology, shape=shape), None, catalog())) == expected


def test_an_ordinary_decision_gets_no_plan_whatever_its_budget():
    plain = decision("mute")
    assert with_plan(plain, Limits(tokens=0), catalog()) == replace(plain, budget=Limits(tokens=0))


def test_a_scene_that_reports_gets_a_plan_of_one_step():
    assert shape_of(with_plan(decision("asks"), None, catalog())) == {"request": ()}


def test_the_text_of_a_step_is_enough_for_an_agent_that_reads_nothing_else():
    first, second, review = with_plan(decision(topology="MULTIAGENT"), None, catalog()).plan.steps
    assert first.text.endswith("Request: rename it\nFiles: f0.py")
    assert second.text.endswith("Files: f1.py")
    assert review.text.startswith("Review")


def test_many_groups_are_merged_and_no_file_is_lost():
    planned = with_plan(decision(topology="MULTIAGENT", groups=50), None, catalog())
    groups = planned.plan.steps[:-1]
    assert len(groups) <= MAX_GROUPS
    assert tuple(file for group in groups for file in group.files) == planned.topology.files


def test_a_plan_that_does_not_fit_steps_down_to_the_cheaper_topology_and_its_queue():
    queues = catalog(topologies={"SUBAGENT": {"queue": "specialists"}})
    planned = with_plan(decision(topology="MULTIAGENT"), Limits(handoffs=0), queues)
    assert (planned.topology.name, planned.queue) == ("SUBAGENT", "specialists")
    assert "stepped down from MULTIAGENT (handoffs: 2 against a budget of 0)" in planned.topology.why


@pytest.mark.parametrize("dimension", ["iterations", "calls", "tokens", "seconds"])
def test_when_nothing_fits_the_request_falls_back_and_names_the_dimension(dimension):
    planned = with_plan(decision(topology="DEEPRESEARCH"), Limits(**{dimension: 0}), catalog())
    assert (planned.layer, planned.scene, planned.queue, planned.plan) == ("fallback", None, "agents.general", None)
    assert planned.reason == "over_budget"
    assert planned.detail.startswith(dimension)


def test_steps_that_wait_for_each_other_are_never_published():
    planned = with_plan(decision(), None, catalog(), [step("a", after="b"), step("b", after="a")])
    assert planned.plan is None
    assert planned.detail.startswith("cycle")


def affordable(name, groups, shape, limits):
    """From the presets alone: do the least budgets and the handoffs of this topology fit?"""
    presets, groups = Presets(), max(groups, 1)
    chosen, handoffs = {
        "FASTPATH": ([presets.fastpath], 0),
        "SUBAGENT": ([presets.subagent], 0),
        "MULTIAGENT": ([presets.group] * groups + [presets.review], groups + (groups - 1) * (shape == "pipeline")),
        "DEEPRESEARCH": ([presets.explore, presets.read, presets.synthesise], 2),
    }[name]
    need = {dimension: sum(getattr(preset.least, dimension) for preset in chosen) for dimension in DIMENSIONS}
    need["handoffs"] += handoffs
    return all(getattr(limits, name, None) is None or need[name] <= getattr(limits, name) for name in DIMENSIONS)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(samples.code_decisions, samples.limits)
def test_the_plan_is_the_largest_affordable_and_stays_within_the_limits(chosen, limits):
    topology = chosen.topology
    no_larger = LADDER[: LADDER.index(topology.name) + 1]
    possible = [name for name in no_larger if affordable(name, len(topology.groups), topology.shape, limits)]
    planned = with_plan(chosen, limits, catalog())
    if not possible:
        assert planned.reason == "over_budget"
        return
    assert planned.topology.name == possible[-1]
    for dimension in DIMENSIONS:
        granted = sum(getattr(step.contract.budget, dimension) for step in planned.plan.steps)
        root = getattr(planned.plan.budget, dimension)
        assert granted <= root + 1e-6
        assert getattr(limits, dimension, None) in (None, root)


def write_catalog(folder, plans):
    (folder / "catalog.yaml").write_text(f"format: 1\nrepos: {{here: .}}\nplans: {plans}\n")
    return folder


def test_one_field_of_one_preset_can_be_overridden(tmp_path):
    loaded = load_catalog(write_catalog(tmp_path, "{review: {model: large, budget: {tokens: 9000}}}"))
    review = with_plan(decision(topology="MULTIAGENT"), None, loaded).plan.steps[-1].contract
    assert (review.model, review.tools) == ("large", Presets().review.tools)
    assert review.budget == replace(Presets().review.budget, tokens=9000)
    assert loaded.config.plans.group == Presets().group


@pytest.mark.parametrize(
    ("plans", "named"),
    [
        ("{reveiw: {model: x}}", "reveiw"),
        ("{review: {budget: {token: 1}}}", "token"),
        ("{read: {budget: {seconds: 0}}}", "seconds"),
    ],
)
def test_a_mistake_in_a_preset_is_refused(tmp_path, plans, named):
    with pytest.raises(CatalogError, match=named):
        load_catalog(write_catalog(tmp_path, plans))
