import json

import pytest

from shunter.bundle.parts import Bundle
from shunter.catalog.model import Catalog, Config, Scene
from shunter.compile.build import compile_trial
from shunter.kinds.classifier import STANCES
from shunter.kinds.screen import SCREEN
from shunter.layers.protocol import RunOptions, run_layers
from shunter.llm.http_client import open_chat
from shunter.messages import Request
from shunter.router import Router
from shunter.settings import Settings
from tests.scripted_llm import ScriptedLlm, choose

# Model-written.
EXAMPLES = {
    "cancel_order": "cancel my order; please cancel order 88; I want to cancel my purchase; call off the order; "
    "can you cancel what I ordered; how do I cancel; stop my order; I no longer want this order",
    "track_order": "where is my order; track my package; when does my parcel arrive; has it shipped; "
    "my package has not come; what is my tracking number; delivery status please",
    "change_address": "change my delivery address; send it to my office; update the shipping address; "
    "I gave the wrong street; deliver it somewhere else; I have moved, use my new address",
    "unsubscribe": "stop sending me emails; I don't want your newsletter; no more marketing messages; "
    "take me off the mailing list; do not email me again; unsubscribe me",
    "login": "I can't log in; my password is not accepted; reset my password; locked out of my account; "
    "sign-in fails; I forgot my username",
}


@pytest.fixture(scope="module")
def shop_bundle(home):
    scenes = [Scene(name=name, examples=texts.split("; ")) for name, texts in EXAMPLES.items()]
    scenes.append(Scene(name="refund", keywords=["refund"]))
    return compile_trial(Catalog(scenes=scenes), Settings())


@pytest.fixture(scope="module")
def shop(shop_bundle):
    return Router(shop_bundle)


@pytest.fixture(scope="module")
def taught_bundle(shop):
    """The shop with its own examples: "eighty-six" declines, and "zap" is as often a request as a refusal."""
    refusals = ["eighty-six the foo", "eighty-six my foo", "please eighty-six that foo"]
    unclear = ["zap the foo"] * 2
    config = Config(kinds={"refusal": refusals + unclear, "request": unclear})
    return compile_trial(shop.catalog.model_copy(update={"config": config}), Settings())


def scenes_of(decision):
    return [step.scene for step in decision.plan.steps] if decision.plan else [decision.scene]


@pytest.mark.parametrize(
    ("text", "scenes"),
    [
        ("don't cancel my order, just change the address", ["change_address"]),
        ("dont cancel my order just change the delivery address", ["change_address"]),
        ("I don't want to cancel my order. When will my parcel arrive?", ["track_order"]),
        ("No need to cancel the order, where is my package?", ["track_order"]),
        ("instead of cancelling the order, change the delivery address", ["change_address"]),
        ("Cancel my order. Actually, never mind. Where is my parcel?", ["track_order"]),
        ("don't change the address, cancel the order", ["cancel_order"]),
        ("I don't want a refund, where is my package?", ["track_order"]),
        ("where is my package (don't cancel the order)", ["track_order"]),
        ("1) don't cancel the order 2) change the delivery address", ["change_address"]),
        ("I'm not cancelling, where is my package?", ["track_order"]),
        ("My order should not be cancelled,change the delivery address", ["change_address"]),
        ("cancel my order. wait, no. change the delivery address", ["change_address"]),
        ("Avoid cancelling my order, update the shipping address", ["change_address"]),
        ("Do not cancel the order. Track my parcel, and also reset my password.", ["track_order", "login"]),
    ],
)
def test_the_rest_of_a_message_is_routed_without_the_declined_action(shop, text, scenes):
    decision = shop.route(text)
    assert (scenes_of(decision), decision.text) == (scenes, text)


@pytest.mark.parametrize(
    "text",
    [
        "Please do NOT cancel order 5531",
        "I don’t want to cancel my order",
        "I'd rather not cancel my order",
        "I changed my mind about cancelling the order",
        "cancel my order, no wait, don't",
        "don't cancel my order, I still want this order",
        "please don't refund me",
        "Sorry don´t cancel my order",
        "- **Do not** cancel my order",
        "Do not, under any circumstances, cancel my order",
        "It's important that you do not cancel my order",
        "We would like you not to cancel the order",
        "I will not be cancelling my order",
        "I have no intention of cancelling my order",
        "You are not allowed to cancel my order",
        "cancelling the order is not necessary",
        "I don't actually want my order cancelled",
        "I am withdrawing my request to cancel the order",
        "undo the cancellation of my order",
        "Please ignore my earlier email about cancelling the order",
        "I was going to cancel my order but changed my mind",
        "cancel my order don't cancel my order",
        "cancel my order don't do that yet",
        "Scrap the refund",
        "A refund won't be necessary",
        "I'd like a refund… actually, ignore that",
        "não quero o refund",
        "jag vill inte ha refund",
        "delete the refund",
        "don't track my package",
        "no need to terminate my order",
        "não quero mais o refund",
        "hold off on cancelling my order",
        "cancel my order; on second thought, leave it as it is",
    ],
)
def test_a_message_that_only_declines_falls_back(shop, text):
    decision = shop.route(text)
    assert (scenes_of(decision), decision.reason, decision.flags) == ([None], "declined", ("refusal",))


@pytest.mark.parametrize(
    ("text", "scene"),
    [
        ("I can't log in to the site", "login"),
        ("my parcel hasn't arrived", "track_order"),
        ("I don't know where my order is", "track_order"),
        ("I don't want this order anymore", "cancel_order"),
        ("I don't need the order any more, please cancel it", "cancel_order"),
        ("I don't want to receive these emails", "unsubscribe"),
        ("don't send me any more newsletters", "unsubscribe"),
        ("scrap my order", "cancel_order"),
        ("I never got my refund", "refund"),
        ("cancel my order, I changed my mind", "cancel_order"),
        ("the site won't let me cancel my order", "cancel_order"),
        ("my login details don't let me in", "login"),
        ("don't forget to change my delivery address", "change_address"),
        ("cancel my order of the book don't look back", "cancel_order"),
        ("não consigo receber o refund", "refund"),
        ("I thought I was going to get a bigger refund", "refund"),
        ("I want to cancel", "cancel_order"),
        ("an error in the refund", "refund"),
        ("I want my refund for the jacket", "refund"),
        ("I don't want the item, give me a refund", "refund"),
        ("remove the old street from my delivery address", "change_address"),
    ],
)
def test_complaints_and_scenes_with_negative_examples_keep_their_route(shop, text, scene):
    assert scenes_of(shop.route(text)) == [scene]


def test_a_negation_in_another_clause_of_an_example_does_not_make_its_scene_negative(home):
    closing = Scene(name="close", examples=["I'm not happy, I want to close my account", "delete my profile"])
    others = [Scene(name=name, examples=EXAMPLES[name].split("; ")) for name in ("track_order", "change_address")]
    router = Router(compile_trial(Catalog(scenes=[closing, *others]), Settings()))
    assert router.route("please close my account").scene == "close"
    assert router.route("please do not close my account").reason == "declined"


def test_the_next_scene_does_not_inherit_the_confidence_of_a_declined_one(shop):
    [state] = run_layers(shop.layers, [Request("1", "do not cancel my order")], RunOptions(shop.gate))
    assert state.verdict.reason == "declined"
    assert state.fuzzy.confidence < 0.2


def test_the_llm_is_not_offered_a_declined_scene(shop_bundle):
    with ScriptedLlm() as llm:
        llm.script = lambda call: json.dumps(choose("cancel_order"))
        router = Router(shop_bundle, open_chat(Settings(llm_url=llm.url, llm_model="scripted")))
        decision = router.route("don't cancel my order, I'm away on Friday")
    assert decision.scene is None
    assert "cancel_order" not in [candidate.scene for candidate in decision.candidates]


def test_a_stray_negation_in_a_long_message_declines_nothing(shop):
    text = (
        "My parcel has not come. I ordered it two weeks ago and the tracking page has shown the same depot since "
        "Monday, although the courier promised delivery by Friday. Don't bother with an apology. Where is my package?"
    )
    decision = shop.route(text)
    assert (scenes_of(decision), decision.declined) == (["track_order"], ())


@pytest.mark.parametrize("ending", ["Please do not cancel my order.", "Actually, ignore that."])
def test_a_long_story_does_not_outweigh_its_last_word(shop, ending):
    story = (
        "I phoned on Monday about cancelling the order that I placed last week, because the delivery date had slipped "
        "twice and the person I spoke to told me that cancelling it had to be done in writing."
    )
    assert "cancel_order" not in scenes_of(shop.route(f"{story} {ending}"))


def test_a_double_negative_asks_for_the_action(shop):
    assert shop.route("please don't stop my refund").scene == "refund"


@pytest.mark.parametrize(("answer", "scene"), [("refusal", None), ("request", "refund")])
def test_the_llm_decides_a_clause_whose_stance_is_unsure(taught_bundle, answer, scene):
    with ScriptedLlm(lambda call: {"scene": answer, "sure": True}) as llm:
        router = Router(taught_bundle, open_chat(Settings(llm_url=llm.url, llm_model="scripted")))
        assert router.route("zap the refund").scene == scene


def test_ordinary_requests_are_not_read_for_refusals(shop):
    texts = ["I want my refund for the bike", "please cancel my purchase today", "my parcel has not arrived yet"]
    layer = next(layer for layer in shop.layers if layer.name == "refusal")
    states = run_layers(shop.layers, [Request("1", text) for text in texts], RunOptions(shop.gate))
    assert [state.verdict.scene for state in states] == ["refund", "cancel_order", "track_order"]
    assert not any(layer.accepts(state, shop.gate) for state in states)


def test_a_bundle_without_classifiers_still_finds_refusals(shop_bundle):
    parts = {name: data for name, data in shop_bundle.parts.items() if not name.startswith("kinds/")}
    assert Router(Bundle.of(parts)).route("please do not cancel my order").reason == "declined"


def test_only_a_catalogue_with_code_gets_the_classifier_of_code_requests(shop_bundle):
    assert {name for name in shop_bundle.parts if name.startswith("kinds/")} == {SCREEN, STANCES}


def test_the_decision_names_the_declined_clause(shop):
    assert shop.route("don't cancel my order, just change the address").declined == ("don't cancel my order,",)


def test_a_catalogue_can_add_examples_of_a_stance(shop, taught_bundle):
    text = "eighty-six the refund"
    assert (shop.route(text).scene, Router(taught_bundle).route(text).reason) == ("refund", "declined")
