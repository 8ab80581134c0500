import json

import pytest

from shunter.bundle.parts import Bundle
from shunter.catalog.model import Config
from shunter.llm.http_client import open_chat
from shunter.messages import to_json
from shunter.router import Router
from shunter.settings import Settings
from tests.scripted_llm import ScriptedLlm, choose


@pytest.fixture
def llm():
    with ScriptedLlm(lambda call: choose(None)) as llm:
        yield llm


@pytest.fixture
def router(bundle, logistics, llm):
    config = logistics.config.model_copy(update={"redact": Config(redact=["card", "phone"]).redact})
    masking = Bundle.of({**bundle.parts, "catalog.json": to_json(logistics.model_copy(update={"config": config}))})
    return Router(masking, open_chat(Settings(llm_url=llm.url, llm_model="scripted")))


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
