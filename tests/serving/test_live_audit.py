from dataclasses import replace

import pytest

from shunter import Client
from shunter.layers.gate import Gate, PlattScaling
from shunter.learning.audit import Audit, answered
from shunter.serving.bundle_watcher import BundleWatcher
from shunter.serving.gauges import Gauges
from shunter.serving.live_audit import tightened
from shunter.transport.audit_labels import AuditRecord, Tightening
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.serving.inline import QUOTE, drain

KEYS = Keys("shunter")


@pytest.fixture
def registry(redis, bundle):
    registry = BundleRegistry(redis, KEYS)
    registry.publish(bundle)
    return registry


@pytest.fixture
def label(redis, settings, router, registry):
    """Route texts through a worker's loop, and label every sampled decision with `scenes_of(text)`."""

    def route_and_label(texts, scenes_of):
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


def test_a_broken_budget_warns_and_tightens_the_gate_only_if_asked_and_only_once(
    redis, settings, label, registry, router, cli
):
    texts = [QUOTE, "how much to fly two crates to Lima", "what is your price for a container to Santos"]
    fuzzy = [decision for decision in router.route_many(texts) if decision.layer == "fuzzy"]
    weak, *_, strong = (decision.text for decision in sorted(fuzzy, key=lambda decision: decision.confidence))
    label([strong] * 40 + [weak] * 20, lambda text: ["quoting"] if text == strong else [])
    assert "over the budget of 3%" in cli("status").err
    assert gauges(redis, watching(redis, settings))["shunter_live_error", "lower"] > 0.03
    assert registry.current() == router.version
    watcher = watching(redis, settings, auto_tighten=True)
    watcher.poll()
    assert watcher.router.version == registry.current() != router.version
    assert [decision.scene for decision in watcher.router.route_many([strong, weak])] == ["quoting", None]
    registry.rollback()
    watcher.poll()
    assert registry.current() == router.version


def test_tightening_undoes_the_correction_never_loosens_and_can_stop_the_llm():
    gate = Gate("certified", 0.03, 0.6, keyword_score=2, correction=PlattScaling(0.8, -1))
    stricter = tightened(gate, Tightening(0.9, keep_llm=False), "model")
    assert gate.correction(stricter.cutoff) == pytest.approx(0.9, abs=1e-5)
    assert (stricter.status, stricter.keyword_score, stricter.llm.decides) == ("estimated", None, False)
    assert tightened(replace(gate, cutoff=0.999), Tightening(0.5, keep_llm=True), "model").cutoff == 0.999
