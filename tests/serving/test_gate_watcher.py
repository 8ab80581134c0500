"""The requests here are model-written."""

import json
import re
from itertools import product

import pytest

from shunter import Client
from shunter.catalog.model import Row
from shunter.catalog.samples import sample_folder
from shunter.compile.build import compile_catalog
from shunter.layers.fuzzy.shift import ShiftDetector
from shunter.learning.audit import Audit, answered
from shunter.router import Router
from shunter.serving.bundle_watcher import BundleWatcher
from shunter.serving.gauges import Gauges
from shunter.serving.recent_traffic import recent_traffic
from shunter.transport.audit_labels import AuditRecord
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.serving.inline import QUOTE, drain
from tests.workers import eventually

THINGS = ["mattress", "pillow", "bed", "sofa", "duvet", "topper", "cot", "sheet", "frame", "blanket", "bunk"]
ASKS = ["price", "size", "emi", "offer", "warranty", "colour", "return", "cod", "trial", "stock"]
CHAT = [f"{ask} {thing}" for ask, thing in product(ASKS, THINGS)]
KEYS = Keys("shunter")


@pytest.fixture
def registry(redis, bundle):
    recent_traffic.clear()
    registry = BundleRegistry(redis, KEYS)
    registry.publish(bundle)
    return registry


@pytest.fixture
def label(redis, settings, router, registry):
    """Route texts through a worker's loop, and label every sampled decision with `scenes_of(text)`."""

    def route_and_label(texts, scenes_of, router=router):
        with Client() as client:
            client.submit_many(texts)
        drain(router, settings)
        audit = Audit(redis, settings)
        audit.save([answered(AuditRecord.of(one), scenes_of(one.text)) for one in audit.unlabelled()])

    return route_and_label


def watching(redis, settings, **changes):
    watcher = BundleWatcher(redis, settings.model_copy(update=changes))
    watcher.poll()
    return watcher


def gauges(redis, watcher):
    families = Gauges(redis, KEYS, lambda: [watcher], lambda: True).collect()
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_enough_audited_decisions_certify_the_bundle_in_service(redis, settings, label, cli):
    label([QUOTE] * 170 + ["purple elephants dance"] * 30, lambda _: ["quoting"])
    found = gauges(redis, watching(redis, settings))
    assert (found["shunter_gate_status", "certified"], found["shunter_audit_labels",]) == (1, 200)
    assert (found["shunter_live_error", "estimate"], found["shunter_live_coverage", "estimate"]) == (0, 0.85)
    assert "Live error     0.0% (0.0% to 2.9%), certified" in cli("status").out


@pytest.fixture(scope="module")
def weak_and_strong(router):
    """The two requests for a quote that the fuzzy layer is least and most sure of."""
    texts = [QUOTE, "how much to fly two crates to Lima", "what is your price for a container to Santos"]
    fuzzy = [decision for decision in router.route_many(texts) if decision.layer == "fuzzy"]
    weak, *_, strong = (decision.text for decision in sorted(fuzzy, key=lambda decision: decision.confidence))
    return weak, strong


def test_a_broken_budget_tightens_the_gate_for_good_unless_that_is_switched_off(
    redis, settings, label, weak_and_strong, cli
):
    def scenes(**changes):
        return [one.scene for one in watching(redis, settings, **changes).router.route_many(weak_and_strong)]

    weak, strong = weak_and_strong
    label([strong] * 40 + [weak] * 20, lambda text: ["quoting"] if text == strong else [])
    assert "over the budget of 3%" in cli("status").err
    assert scenes(auto_tighten=False) == ["quoting", "quoting"]
    assert scenes() == [None, "quoting"]
    assert "The audit found the budget broken" in watching(redis, settings).state().tightened

    audit = Audit(redis, settings)
    audit.save([answered(record, ["quoting"]) for record in audit.records()])
    assert scenes() == [None, "quoting"]


def test_the_audit_judges_a_scenes_own_budget_and_tightens_only_that_scene(
    redis, settings, label, registry, logistics, weak_and_strong
):
    scenes = [one.model_copy(update={"max_error": 0.2}) if one.name == "quoting" else one for one in logistics.scenes]
    config = logistics.config.model_copy(update={"max_error": 0.6})
    catalog = type(logistics)(folder=logistics.folder, config=config, scenes=scenes, rejects=logistics.rejects)
    registry.publish(compile_catalog(catalog, settings))
    watcher = watching(redis, settings)
    weak, strong = weak_and_strong
    label([strong] * 40 + [weak] * 40, lambda text: ["quoting"] if text == strong else [], watcher.router)
    assert "The scene quoting is over its own budget of 20%" in Audit(redis, settings).report().verdict
    watcher.poll()
    assert [one.scene for one in watcher.router.route_many(weak_and_strong)] == [None, "quoting"]
    assert watcher.router.gate.least_confidence == 0


def test_unlike_traffic_makes_the_gate_strict_in_every_worker_and_under_an_edited_catalogue(
    start_worker, redis, settings, logistics, cli
):
    worker = start_worker(sample_folder("logistics"))
    assert worker.metric("shunter_gate_tightened") == 0
    with Client() as client:
        client.submit_many(CHAT)
    eventually(lambda: worker.metric("shunter_gate_tightened", cause="unlike_traffic") == 1)
    assert worker.metric("shunter_traffic_unlike_examples") == 1
    assert worker.metric("shunter_traffic_shift") > 0.9
    eventually(lambda: "The gate is strict" in cli("status").out)
    assert any("unlike" in line for line in json.loads(cli("status", "--json").out)["warnings"])
    worker.kill()

    recent_traffic.clear()
    assert watching(redis, settings).router.gate.strict == "unlike_traffic"
    edited = logistics.model_copy(update={"rejects": (*logistics.rejects, "sing me a song")})
    BundleRegistry(redis, KEYS).publish(compile_catalog(edited, settings))
    assert watching(redis, settings).router.gate.strict == "unlike_traffic"


def test_learning_the_llms_verdicts_on_unlike_traffic_does_not_make_it_alike(logistics, settings):
    verdicts = tuple(Row(text=f"{text}!", scene="quoting", source="llm") for text in CHAT)
    router = Router(compile_catalog(logistics.model_copy(update={"learned": verdicts}), settings))
    assert ShiftDetector.of(router.layers, router.gate).measure(CHAT).unlike


def test_like_traffic_loosens_the_gate_again(redis, settings, registry, logistics, cli):
    watcher = watching(redis, settings)

    def strict_after(texts):
        with Client() as client:
            client.submit_many(texts)
        drain(watcher.router, settings)
        watcher.gate.shift.hurry()
        watcher.gate.shift.measure(watcher.router)
        watcher.poll()
        return watcher.router.gate.strict

    assert strict_after(CHAT) == "unlike_traffic"
    examples = [text.split() for scene in logistics.scenes for text in scene.examples]
    shortened = [" ".join(words[:at] + words[at + 1 :]) for at in range(8) for words in examples if at < len(words)]
    assert strict_after(shortened) is None
    assert watching(redis, settings).router.gate.strict is None
    assert re.findall(r"UTC: (.*)", cli("status").out) == [
        "Back to its usual setting.",
        "Tightened for unlike traffic.",
    ]
