"""The tab Missing scenes in Chromium. The requests are model-written."""

import json

import pytest
from playwright.sync_api import expect

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.errors import InvalidMessage
from shunter.forgetting.erasure import forget
from shunter.forgetting.selection import Selection
from shunter.messages import Decision
from shunter.review.app import review_page
from shunter.review.proposals import Acceptance, Naming, Proposals
from shunter.transport.traffic_sample import TrafficSample
from tests.row_files import write_rows
from tests.scripted_llm import ScriptedLlm, refusing_url

PASSWORDS = [
    "I forgot my portal password",
    "reset my portal password please",
    "how do I reset my password",
    "my <b>portal</b> password does not work",
]
JOKES = ["tell me a joke about penguins", "tell me a funny joke", "do you know a good joke"]


@pytest.fixture
def fall_back(redis, settings):
    def record(texts, id="1"):
        fields = {"id": id, "delivery_id": "1", "queue": "q", "catalog": "v", "scene": None, "layer": "fallback"}
        TrafficSample(redis, settings).record(Decision(text=text, **fields) for text in texts)

    return record


def with_llm(settings, url):
    return settings.model_copy(update={"llm_url": url, "llm_model": "scripted"})


def test_a_person_accepts_a_scene_that_the_llm_named_and_rejects_another(folder, settings, fall_back, visit):
    def name(call):
        about = "password" if "password" in json.loads(call.user)["requests"][0] else "jokes"
        return {"name": f"portal/{about}", "description": f"Helps with {about}."}

    # One of them has been learned as out of scope already.
    write_rows(folder / "learned.jsonl", [Row(text=PASSWORDS[0], scene=None, source="llm")])
    fall_back([*PASSWORDS[1:], *JOKES, "what is the capital of Peru"])
    with ScriptedLlm(name) as llm, review_page(folder, with_llm(settings, llm.url)) as url:
        page = visit(url, "#missing")
        cards = page.get_by_role("region", name="Proposed scene")
        expect(cards).to_have_count(2)
        expect(cards.first.get_by_label("Name of a new scene")).to_have_value("portal/password")
        cards.first.get_by_label(PASSWORDS[3]).uncheck()
        cards.first.get_by_role("button", name="Accept").click()
        expect(cards).to_have_count(1)
        cards.get_by_role("button", name="Reject").click()
        page.get_by_role("dialog").get_by_role("button", name="Reject").click()
        expect(page.get_by_text("Nothing to propose")).to_be_visible()

        fall_back(["tell me a joke", "know any funny jokes", "tell me another joke"])
        page.reload()
        expect(page.get_by_text("Nothing to propose")).to_be_visible()
    catalog = load_catalog(folder)
    scene = catalog.by_name["portal/password"]
    assert (set(scene.examples), scene.description) == (set(PASSWORDS[:3]), "Helps with password.")
    assert {(row.text, row.scene) for row in catalog.learned} == {(text, None) for text in JOKES}


def test_without_an_llm_a_proposal_can_still_be_accepted_but_only_once(folder, settings, redis, fall_back):
    fall_back(PASSWORDS)
    down = Proposals(folder, with_llm(settings, refusing_url()), redis)
    assert "gave no name" in down.name(down.find()[0].id).problem
    proposals = Proposals(folder, settings, redis)
    [proposal] = proposals.find()
    assert proposals.name(proposal.id) == Naming()
    assert proposals.accept(Acceptance(proposal.id, "Email")) == "email"
    assert set(PASSWORDS) < set(load_catalog(folder).by_name["email"].examples)
    assert proposals.find() == []
    with pytest.raises(InvalidMessage, match="out of date"):
        proposals.reject(proposal.id)


def test_forget_finds_an_accepted_example_by_any_request_that_had_its_text(folder, settings, redis, fall_back):
    fall_back(PASSWORDS[:1], id="first")
    fall_back(PASSWORDS, id="later")
    proposals = Proposals(folder, settings, redis)
    proposals.accept(Acceptance(proposals.find()[0].id, "email"))
    assert forget(Selection(["first"]), settings, folder).removed.get("examples") == 1
    assert PASSWORDS[0] not in load_catalog(folder).by_name["email"].examples
