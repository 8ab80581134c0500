import json

import pytest

from shunter.llm.http_client import open_chat
from shunter.router import Router
from shunter.settings import Settings
from tests.scripted_llm import ScriptedLlm, choose


@pytest.fixture
def llm():
    with ScriptedLlm(lambda call: choose(None)) as llm:
        yield llm


@pytest.fixture
def router(bundle, llm):
    return Router(bundle, open_chat(Settings(llm_url=llm.url, llm_model="scripted")))


def test_by_default_the_llm_sees_no_personal_data_and_the_agent_gets_all_of_it(router, llm):
    text = "a pancake recipe for ann@example.com, 415-555-0132, order 4242 4242 4242 4242 exp 12/28 cvv 123"
    assert router.route(text).text == text
    assert llm.calls[-1].request == "a pancake recipe for [email], [phone], order [card] exp [card] cvv [card]"


def test_an_earlier_turn_has_no_part_of_a_card_that_its_excerpt_cut_through(router, llm):
    for shift in range(0, 20, 4):
        router.route("x" * shift + " 4111 1111 1111 1111 ;" * 100, conversation=f"c{shift}")
        router.route("give me a good recipe for pancakes", conversation=f"c{shift}")
    turns = [turn["text"] for call in llm.calls for turn in json.loads(call.user).get("earlier_turns", ())]
    assert len(turns) == 5
    assert not any("1111" in text for text in turns)


def test_a_phone_number_is_masked_although_the_heading_of_its_form_is_not_read(router, llm):
    router.route(
        "### Description\n\ngive me a good recipe for pancakes\n\n### Phone\n\n4155550132\n\n### Notes\n\nsoon"
    )
    [call] = llm.calls
    assert "4155550132" not in call.user
