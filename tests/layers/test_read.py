import json
from dataclasses import replace

import pytest

from shunter.catalog.model import Catalog, Scene
from shunter.layers.exact import ExactMatcher
from shunter.layers.protocol import RunOptions, run_layers
from shunter.layers.read import ReadLayer
from shunter.messages import Request

FREIGHT = "how much would it cost to ship two pallets to Santos by sea"
FLIGHT = "has the morning plane from Doha landed"
THREAD = f"On Mon, 5 Jan 2026 at 09:14, Ana <ana@acme.example> wrote:\n> {FLIGHT}"
FOOTER = "This email is confidential. If you are not the intended recipient, send a payment reminder to nobody."


def test_a_mail_is_routed_like_its_bare_request_and_the_agent_gets_all_of_it(router):
    text = f"Hello,\n\n{FREIGHT}\n\nBest regards,\nBo Berg\nFinance\n\n{FOOTER}\n\n{THREAD}"
    decision, bare = router.route(text, subject="Re: Doha flight"), router.route(FREIGHT)
    assert (decision.scene, decision.confidence, decision.plan) == ("quoting", bare.confidence, None)
    assert (decision.text, decision.read, bare.read) == (text, FREIGHT, None)


@pytest.mark.parametrize("own", ["Any news?", "yes please", "any word from Bartholomew?"])
def test_a_vague_reply_goes_where_its_thread_goes(router, own):
    decision = router.route(f"{own}\n\n{THREAD}")
    assert (decision.scene, decision.read) == ("flight_status", FLIGHT)


def test_a_follow_up_without_a_quote_goes_where_its_subject_goes(router):
    assert router.route("any news?", subject=f"Re: {FREIGHT}").scene == "quoting"


def test_a_reply_about_something_that_no_scene_owns_does_not_follow_its_thread(router):
    assert router.route(f"give me a recipe for pancakes\n\n{THREAD}", subject=f"Re: {FLIGHT}").scene is None


def test_the_subject_weighs_more_than_the_body_unless_it_names_no_scene(router):
    assert router.route(FLIGHT, subject=FREIGHT).scene == "quoting"
    assert router.route(FREIGHT, subject=FLIGHT).scene == "flight_status"
    assert router.route(FREIGHT, subject="Greetings from sunny Lisbon").scene == "quoting"
    assert router.route("", subject=FREIGHT).scene == "quoting"


@pytest.mark.parametrize(
    ("subject", "meta", "kind"),
    [(f"Automatic reply: {FREIGHT}", {}, "auto_reply"), (None, {"from": "mailer-daemon@mx.example"}, "bounce")],
)
def test_an_automatic_message_is_flagged_and_falls_back(router, subject, meta, kind):
    decision = router.route(f"{FREIGHT}, and then {FLIGHT}", subject=subject, meta=meta)
    assert (decision.layer, decision.queue, decision.plan) == ("fallback", "agents.general", None)
    assert (decision.reason, decision.flags) == (kind, (kind,))


@pytest.mark.parametrize(
    "ending",
    [
        "I look forward to a quote for air freight.\n\nRegards,\nBo",
        f"\nRegards,\nBo Berg\nFlight Desk\n\n{FREIGHT}\n\nWe make the best pancakes in town.",
    ],
)
def test_what_sounds_like_a_courtesy_or_a_signature_is_read_if_it_can_be_routed(router, ending):
    decision = router.route(f"Hello,\n\nI hope you are well.\nWe spoke on Monday.\n{ending}", subject="Question")
    assert decision.scene == "quoting"
    assert not any(words in decision.read for words in ("well", "Flight Desk", "pancakes"))


def test_what_was_set_aside_is_read_after_all_if_nothing_gets_a_scene(router):
    decision = router.route("We spoke on Monday.\n\nRegards,\nBo Berg\n\nAlso send me a recipe for pancakes.")
    assert (decision.scene, decision.read) == (None, "We spoke on Monday.\n\nAlso send me a recipe for pancakes.")


def test_the_phrases_of_an_automatic_reply_do_not_stop_a_request_that_can_be_routed(router):
    away = "Thank you for your message. I will be out of the office next week."
    assert router.route(away).reason == "auto_reply"
    decision = router.route(f"{away} Tell me {FREIGHT}.")
    assert (decision.scene, decision.flags) == ("quoting", ())


def test_a_tightened_gate_does_not_make_a_person_an_automatic_reply(router):
    text = f"Thank you for your message. I will be out of the office next week. Tell me {FREIGHT}."
    gate = replace(router.gate.made_strict("unlike_traffic"), cutoff=1.1, least_confidence=1.1)
    [state] = run_layers(router.layers, [Request("1", text)], RunOptions(gate))
    assert (state.flags, state.final, state.verdict.scene) == ((), False, None)


def test_a_catalogue_may_have_automatic_messages_routed(router):
    request = Request("1", FREIGHT, subject="Automatic reply: prices")
    [state] = run_layers([ReadLayer(bool, route_automatic=True)], [request], RunOptions(router.gate))
    assert (state.flags, state.final) == (("auto_reply",), False)


def test_an_example_that_is_a_mail_matches_its_own_words():
    scene = Scene(name="a", examples=(f"<div>{FREIGHT}</div><div><br>Thanks,<br>Bo</div>",))
    assert ExactMatcher(Catalog(scenes=(scene,))).match(FREIGHT).scene == "a"


def test_route_reads_a_mail_file_and_a_subject_column(cli, logistics, tmp_path):
    (tmp_path / "a.eml").write_text(f"From: bo@acme.example\nSubject: {FREIGHT}\n\nSee above.\n")
    (tmp_path / "a.csv").write_text(f"subject,text\n{FREIGHT},See above.\n")
    for name in ("a.eml", "a.csv"):
        decision = json.loads(cli("route", "--file", tmp_path / name, "--catalog", logistics.folder, "--json").out)
        assert (decision["scene"], decision["subject"], decision["text"]) == ("quoting", FREIGHT, "See above.")
