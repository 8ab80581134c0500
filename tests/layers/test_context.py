import json
from dataclasses import replace
from uuid import uuid4

import pytest

from shunter.catalog.model import Catalog, FixedGate, Scene
from shunter.compile.build import compile_catalog
from shunter.errors import InvalidMessage
from shunter.layers.context.belief import WEIGHT_NAMES, shipped_weights
from shunter.llm.http_client import open_chat
from shunter.router import Router
from shunter.settings import Settings
from tests.scripted_llm import ScriptedLlm, choose

QUOTE = "how much would it cost to ship two pallets to Santos"
FLIGHT = "has the morning plane from Doha landed yet"


def talk(router, *texts, name=None):
    name = name or uuid4().hex
    return [router.route(text, conversation=name) for text in texts]


def scenes(router, *texts, name=None):
    return [decision.scene for decision in talk(router, *texts, name=name)]


def with_gate(bundle, **changes):
    router = Router(bundle)
    router.gate = replace(router.gate, **changes)
    return router


def test_the_shipped_weights_have_every_feature():
    assert tuple(shipped_weights()) == WEIGHT_NAMES


@pytest.mark.parametrize(
    "follow_up", ["yes please", "4471 0093 22", "the second one", "Ana Ferreira", "thanks!", "sim, obrigado", "بله"]
)
def test_a_follow_up_stays_with_its_agent_though_alone_it_falls_back(router, follow_up):
    _, decision = talk(router, QUOTE, follow_up)
    assert (decision.scene, decision.layer, decision.candidates[0].scene) == ("quoting", "context", "quoting")
    assert 0.79 < decision.confidence < 1
    assert router.route(follow_up).layer == "fallback"


def test_a_long_run_of_follow_ups_does_not_wear_the_topic_out(router):
    assert set(scenes(router, QUOTE, *["ok", "yes", "123456"] * 5)) == {"quoting"}


def test_a_new_topic_moves_and_takes_the_follow_ups_along(router):
    assert scenes(router, QUOTE, "yes", FLIGHT, "thanks") == ["quoting", "quoting", "flight_status", "flight_status"]


def test_greetings_and_numbers_before_any_topic_fall_back(router):
    assert scenes(router, "hello", "how are you?", "55512345", QUOTE) == [None, None, None, "quoting"]


def test_an_unrelated_request_in_mid_conversation_falls_back(router):
    assert scenes(router, QUOTE, "give me a good recipe for pancakes") == ["quoting", None]


def test_an_opening_turn_is_decided_as_it_is_alone(router):
    [opening] = talk(router, QUOTE)
    assert replace(opening, conversation=None, elapsed_ms=0) == replace(router.route(QUOTE), elapsed_ms=0)


def test_conversations_do_not_mix(router):
    talk(router, QUOTE, name="ana")
    talk(router, FLIGHT, name="bo")
    assert [scenes(router, "yes", name=name) for name in ("ana", "bo", "cy")] == [
        ["quoting"],
        ["flight_status"],
        [None],
    ]


def test_a_rule_still_decides_and_sets_the_topic(router):
    _, ruled, follow_up = talk(router, QUOTE, "flight status of LH400", "ok")
    assert (ruled.layer, follow_up.scene) == ("exact", "flight_status")


def test_two_requests_in_one_turn_are_split_but_an_answer_with_a_question_is_not(router):
    both = "quote sea freight to Oslo, then draft an email to my boss"
    assert talk(router, FLIGHT, both)[1].layer == "composite"
    assert talk(router, QUOTE, "Yes please. And also what is the usual transit time?")[1].plan is None


def test_a_refusal_reaches_the_agent_that_has_the_conversation(router):
    refusal = "don't send the payment reminder"
    assert router.route(refusal).reason == "declined"
    assert scenes(router, "chase ACME for the overdue invoice", refusal) == ["payment_follow_up"] * 2
    assert "payment_follow_up" not in scenes(router, QUOTE, refusal, "ok")


def test_a_reply_tells_the_topic_after_a_turn_that_fell_back(router):
    def belief_in_flights(reply):
        name = uuid4().hex
        talk(router, "is it there yet, the one from Doha", name=name)
        router.reply(name, reply)
        return {one.scene: one.confidence for one in talk(router, "yes", name=name)[0].candidates}["flight_status"]

    assert belief_in_flights("Do you want to know if the flight has landed?") > belief_in_flights("Do you want a joke?")


def test_a_held_conversation_goes_whole_to_its_holder_until_it_is_released(router):
    router.hold("held", "email")
    for decision in talk(
        router, "flight status of LH400", f"{QUOTE}, then {FLIGHT}", "don't send the email", name="held"
    ):
        assert (decision.scene, decision.layer, decision.plan) == ("email", "context", None)
    router.release("held")
    assert scenes(router, "ok", FLIGHT, name="held") == ["email", "flight_status"]


def test_a_hold_ends_at_its_time_limit(router):
    router.hold("brief", "email", seconds=1e-9)
    assert scenes(router, FLIGHT, name="brief") == ["flight_status"]


def test_a_person_on_the_fallback_queue_can_hold_a_conversation(router):
    router.hold("person", None)
    [decision] = talk(router, "flight status of LH400", name="person")
    assert (decision.scene, decision.reason) == (None, "held")


@pytest.mark.parametrize(("holder", "queue"), [(None, "agents.general"), ("email", "agents.email")])
def test_a_held_turn_that_names_a_topology_stays_with_its_holder(router, holder, queue):
    router.hold("code", holder)
    decision = router.route("fix the typo in the invoice", conversation="code", topology="FASTPATH")
    assert (decision.scene, decision.queue, decision.topology) == (holder, queue, None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("c", "nobody"), "no scene"), (("c", "email", 0), "time limit"), (("é" * 129, "email"), "256")],
)
def test_a_bad_hold_is_refused_with_its_cause(router, arguments, cause):
    with pytest.raises(InvalidMessage, match=cause):
        router.hold(*arguments)


def test_a_quiet_conversation_is_forgotten(bundle):
    assert scenes(Router(bundle, conversation_ttl=1e-9), QUOTE, "yes") == ["quoting", None]


def test_a_certificate_without_conversations_does_not_vouch_for_a_follow_up(bundle):
    router = with_gate(bundle, status="certified", cutoff=0.05)
    opening, follow_up, stray = talk(router, QUOTE, "yes", "give me a good recipe for pancakes")
    assert (opening.flags, follow_up.flags, follow_up.scene, stray.scene) == ((), ("uncertified",), "quoting", None)


def test_a_gate_that_was_set_on_conversations_holds_follow_ups_to_its_own_cutoff(bundle):
    measured = {"status": "certified", "context_weights": shipped_weights()}
    assert talk(with_gate(bundle, **measured), QUOTE, "yes")[1].flags == ()
    assert scenes(with_gate(bundle, **measured, cutoff=0.99999), "flight status of LH400", "yes")[1] is None


def test_follow_ups_stay_under_a_fixed_gate_too(logistics):
    catalog = logistics.model_copy(
        update={"config": logistics.config.model_copy(update={"gate": FixedGate(threshold=0.5)})}
    )
    router = Router(compile_catalog(catalog, Settings()))
    assert scenes(router, "hello", QUOTE, "yes", FLIGHT) == [None, "quoting", "quoting", "flight_status"]


def test_follow_ups_stay_in_a_catalogue_that_has_keywords_and_no_examples():
    catalog = Catalog(scenes=[Scene(name="billing", keywords=["invoice"]), Scene(name="legal", keywords=["contract"])])
    router = Router(compile_catalog(catalog, Settings()))
    texts = ["my invoice is wrong", "ok", "88213", "Ana Ferreira", "I need to find a good restaurant in Rome"]
    assert scenes(router, *texts) == [*["billing"] * 4, None]


def test_the_llm_sees_the_last_turns_and_its_choice_becomes_the_topic(bundle):
    with ScriptedLlm(lambda call: choose("payment_follow_up")) as llm:
        router = Router(bundle, open_chat(Settings(llm_url=llm.url, llm_model="scripted")))
        # Under the shipped weights the LLM could not overrule the conversation's topic.
        router.use_gate(replace(router.gate, fusion=replace(router.gate.fusion, cutoff=0.1)))
        talk(router, QUOTE, name="c")
        router.reply("c", "By sea or by air?")
        asked, follow_up = talk(router, "give me a good recipe for pancakes", "yes", name="c")
    [call] = llm.calls
    assert json.loads(call.user)["earlier_turns"] == [{"text": QUOTE, "scene": "quoting", "reply": "By sea or by air?"}]
    assert "quoting" in call.offered
    assert (asked.layer, follow_up.layer, follow_up.scene) == ("llm", "context", asked.scene)


def test_neither_the_topic_nor_a_hold_leads_to_a_scene_that_the_meta_rules_out(logistics):
    guarded = [Scene(**scene.model_dump() | {"unless": {"tier": "free"}}) for scene in logistics.scenes]
    router = Router(compile_catalog(Catalog(folder=logistics.folder, scenes=guarded), Settings()))
    talk(router, QUOTE, name="c")
    router.hold("c", "quoting")
    decision = router.route("yes please", conversation="c", meta={"tier": "free"})
    assert (decision.scene, decision.candidates) == (None, ())
