import json
import time

import pytest

from shunter.catalog.model import Catalog
from shunter.kinds.llm_evidence import with_llm_evidence
from shunter.layers.questions import asker
from shunter.llm.http_client import open_chat
from shunter.messages import Request
from shunter.settings import Settings
from tests.scripted_llm import Response, ScriptedLlm

UNSURE = {"inside": 0.55, "signature": 0.45}
TEXT = "let foo mail ana@example.com too"


def weigh(reply):
    """Return the probabilities after the LLM's reply, and the question that it got."""
    questions = []

    def script(call):
        questions.append(json.loads(call.user))
        return reply

    with ScriptedLlm(script) as llm:
        chat = open_chat(Settings(llm_url=llm.url, llm_model="scripted"))
        ask = asker(chat, Request("1", TEXT), Catalog().redactor, time.time() + 20)
        return with_llm_evidence(UNSURE, ask, TEXT, TEXT), questions[0]


def test_a_sure_answer_counts_for_more_than_an_unsure_one_and_personal_data_is_masked():
    sure, question = weigh({"scene": "signature", "sure": True})
    unsure, _ = weigh({"scene": "signature", "sure": False})
    assert sure["signature"] > unsure["signature"] > 0.5
    assert "ana@" not in json.dumps(question)


@pytest.mark.parametrize("reply", [Response(status=400), "no JSON", {"scene": ["admin"], "sure": True}])
def test_a_failed_or_foreign_answer_changes_nothing(reply):
    assert weigh(reply)[0] == pytest.approx(UNSURE)
