import pytest

from shunter.catalog.model import Catalog, Config, Scene
from shunter.compile.build import compile_catalog
from shunter.compile.saved_calibration import calibration_json
from shunter.layers.findings import RequestState, Verdict
from shunter.messages import Request
from shunter.router import Router
from shunter.router.decision import build_decision
from shunter.settings import Settings
from tests.serving.inline import STREAM, delivered, drain

FREIGHT = "how much would it cost to ship two pallets to Santos by sea"
FLIGHT = "has the morning plane from Doha landed"
OVERDUE = "which customers still owe us money"
CHANGES = {
    "flight_status": {"when": {"channel": "email", "tier": ["gold", "vip"]}},
    "payment_follow_up": {
        "unless": {"country": "US", "blocked": "true"},
        "queues": [{"name": "large accounts", "when": {"account": {"size": "large"}}, "queue": "agents.key"}],
    },
}
RULES = [
    {"name": "spam", "when": {"tags": "spam"}, "scene": "none"},
    {"when": {"form": "7"}, "scene": "finance"},
    {"when": {"form": "*"}, "scene": "forms"},
]


@pytest.fixture(scope="module")
def catalog(logistics):
    scenes = [Scene(**scene.model_dump() | CHANGES.get(scene.name, {})) for scene in logistics.scenes]
    twin = logistics.by_name["quoting"].model_dump() | {"name": "vip_quoting", "when": {"tier": "vip"}}
    by_meta = [
        Scene(name="forms"),
        Scene(name="press", when={"to": "press@acme.example"}),
        Scene(name="press_de", when={"to": "press@acme.example", "country": "DE"}),
    ]
    return Catalog(config=Config(rules=RULES), scenes=(*scenes, Scene(**twin), *by_meta), rejects=logistics.rejects)


@pytest.fixture(scope="module")
def routed(catalog):
    router = Router(compile_catalog(catalog, Settings()))
    return lambda text, meta: router.route(text, meta=meta)


@pytest.mark.parametrize("text", [FLIGHT, "what is the flight status of LH400"])
def test_a_scene_takes_only_requests_that_have_every_required_value(routed, text):
    decision = routed(text, {"channel": "Email", "Tier": "gold"})
    assert (decision.scene, decision.rule) == ("flight_status", "when: {channel: email, tier: [gold, vip]}")
    for meta in ({"channel": "email", "tier": "free"}, {"channel": "email"}, {}, "not an object"):
        decision = routed(text, meta)
        assert decision.layer == "fallback"
        assert decision.rule.startswith("flight_status has when")
        assert "flight_status" not in [candidate.scene for candidate in decision.candidates]


def test_any_one_excluded_value_keeps_a_request_from_a_scene(routed):
    metas = [{}, {"country": "PT", "blocked": False}, {"country": "us"}, {"blocked": True}]
    assert [routed(OVERDUE, meta).scene for meta in metas] == ["payment_follow_up", "payment_follow_up", None, None]


def test_a_scene_chooses_its_queue_by_meta(routed):
    decision = routed(OVERDUE, {"account": {"size": "large"}})
    assert (decision.queue, decision.rule.endswith("large accounts")) == ("agents.key", True)
    assert routed(OVERDUE, {"account.size": "small"}).queue == "agents.payment_follow_up"


def test_a_scene_with_a_condition_replaces_its_twin_without_one(routed, logistics):
    for text in (FREIGHT, logistics.by_name["quoting"].examples[0]):
        assert [routed(text, {"tier": tier}).scene for tier in ("vip", "free")] == ["vip_quoting", "quoting"]


@pytest.mark.parametrize(
    ("meta", "scene", "rule"),
    [
        ({"form": 7, "tags": ["new", "spam"]}, None, "spam"),
        ({"form": 7.0}, "finance", "when: {form: 7}"),
        ({"form": "returns"}, "forms", "when: {form: *}"),
        ({"to": "press@acme.example"}, "press", "when: {to: press@acme.example}"),
        ({"to": "press@acme.example", "country": "DE"}, "press_de", "when: {to: press@acme.example, country: DE}"),
    ],
)
def test_the_first_rule_that_holds_routes_the_whole_request_whatever_its_text(routed, meta, scene, rule):
    decision = routed(f"don't send a payment reminder. {FREIGHT}, and then {OVERDUE}", meta)
    assert (decision.scene, decision.rule, decision.plan) == (scene, rule, None)


def test_text_never_leads_to_a_scene_that_has_only_rules(routed):
    assert [routed(text, {}).scene for text in ("forms", "press")] == [None, None]


def test_no_step_goes_to_an_excluded_scene(routed):
    steps = routed(f"{OVERDUE}, and then {FLIGHT}", {}).plan.steps
    assert [step.scene for step in steps] == ["payment_follow_up", None]


def test_a_scene_that_another_layer_names_in_spite_of_its_condition_is_refused(catalog):
    state = RequestState(Request("1", "hi"), "hi", verdict=Verdict("mine", "press"), excluded={"press": "why"})
    decision = build_decision(state, catalog, "v", 0)
    assert (decision.scene, decision.reason, decision.rule) == (None, "rule", "why")


def test_changing_a_condition_changes_what_a_calibration_rests_on_and_changing_a_queue_does_not(logistics, router):
    def basis(**changes):
        scenes = (Scene(**logistics.scenes[0].model_dump() | changes), *logistics.scenes[1:])
        return calibration_json(logistics.model_copy(update={"scenes": scenes}), "encoder", router.gate)

    assert basis(queues=[{"when": {"a": "b"}, "queue": "q"}]) == basis() != basis(when={"a": "b"})


def test_a_worker_delivers_to_the_queue_that_meta_chose_and_so_does_a_plan(catalog, settings, redis):
    meta = '{"account": {"size": "large"}}'
    redis.xadd(STREAM, {"text": OVERDUE, "meta": meta})
    redis.xadd(STREAM, {"text": f"{OVERDUE}, and also {FREIGHT}", "meta": meta})
    drain(Router(compile_catalog(catalog, settings)), settings)
    assert [(one["queue"], one["text"]) for one in delivered(redis, "agents.key")] == [("agents.key", OVERDUE)] * 2
    assert not redis.exists("agents.payment_follow_up")
