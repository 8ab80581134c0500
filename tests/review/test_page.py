"""The review page in Chromium. The requests are model-written."""

import re

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from shunter import Client
from shunter.catalog.loader import load_catalog
from shunter.errors import ShunterError
from shunter.layers.context.conversation import Turn
from shunter.messages import Decision
from shunter.review.app import review_page
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.learning.live_traffic import TRAFFIC
from tests.serving.inline import QUOTE, drain

TEXTS = ["where is my blue folder", "rates to the moon", "who won the match", "clear it at the border", "one more"]


def press(page, key, then):
    page.keyboard.press(key)
    expect(page.locator(".task:not([aria-busy]) .footer")).to_contain_text(then)


def shown(page):
    return page.locator(".request .text").inner_text()


def confirm(page, action):
    page.locator("header").get_by_role("button", name=action).click()
    page.get_by_role("dialog").get_by_role("button", name=action).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_keys_label_undo_search_edit_and_make_a_scene_and_learn_shows_what_it_will_write(open_page, folder):
    page = open_page(TEXTS)
    first = shown(page)
    press(page, "1", "Saved as email")
    press(page, "u", "Undone")
    assert shown(page) == first
    press(page, "0", "Saved as no scene")
    page.keyboard.press("e")
    page.get_by_label("text").fill("price for NAME")
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("quot")
    press(page, "Enter", "Saved as quoting")
    press(page, "s", "Skipped")
    example = shown(page)
    page.keyboard.press("n")
    page.keyboard.type("emial\n")
    expect(page.get_by_role("alert")).to_contain_text("did you mean 'email'")
    page.get_by_label("Name").fill("customs")
    page.get_by_label("What belongs").fill("Duties and clearance")
    press(page, "Enter", "Saved as customs")
    expect(page.locator(".choices")).to_contain_text("Duties and clearance")
    page.keyboard.type("m12")
    press(page, "Enter", "Saved as email + finance")
    expect(page.locator(".task")).to_contain_text("Nothing is left")
    page.get_by_role("button", name="Learn").click()
    expect(page.get_by_role("dialog")).to_contain_text(example)
    assert "customs" not in load_catalog(folder).by_name
    page.keyboard.press("Escape")
    confirm(page, "Learn")
    catalog = load_catalog(folder)
    assert {(first, None), ("price for NAME", "quoting")} <= {(row.text, row.scene) for row in catalog.learned}
    assert (catalog.by_name["customs"].examples, catalog.by_name["customs"].description) == (
        (example,),
        "Duties and clearance",
    )


def test_the_panel_leads_with_the_figures_for_all_traffic_and_not_for_the_hard_picks(open_page):
    labels = {f"{row.text}{more}": row.scene for row in TRAFFIC for more in ("", " thanks", " asap")}
    page = open_page(list(labels))
    for _ in range(40):
        scene = labels[page.locator(".task:not([aria-busy]) .text").inner_text()]
        page.locator(".task").get_by_role("button", name=re.compile(rf"^\d {scene or 'No scene'}")).click()
    expect(page.locator("aside")).to_contain_text("40 labels")
    expect(page.locator("aside")).to_contain_text("Expected on all your traffic after you press Learn.")
    forecast = page.request.get(f"{page.url}api/overview").json()["estimate"]["forecast"]
    assert forecast["rows"] == len(labels)
    expect(page.locator("aside .tile b")).to_have_text([f"{forecast[name]:.0%}" for name in ("coverage", "error")])


def test_live_traffic_is_shown_and_published(open_page, redis, settings, bundle, router, folder):
    registry = BundleRegistry(redis, Keys(settings.prefix))
    registry.publish(bundle)
    with Client() as client:
        client.submit_many([QUOTE] * 3 + ["purple elephants dance quietly"])
    drain(router, settings)
    page = open_page()
    page.get_by_role("link", name="Live traffic").click()
    expect(page.get_by_role("row").filter(has_text="quoting")).to_contain_text("75%")
    (folder / "scenes" / "zoo.yaml").write_text("{name: zoo, examples: [purple elephants dance quietly]}")
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_role("row").filter(has_text="zoo")).to_contain_text("fallback queue")
    assert registry.current() == bundle.version
    page.keyboard.press("Escape")
    confirm(page, "Publish")
    assert "zoo" in registry.catalog(registry.current()).by_name


def test_a_phone_shows_earlier_turns_and_right_to_left_text_as_text_but_not_the_routers_choice(
    open_page, redis, settings
):
    text, markup = "سفارش من کجاست؟ " + "ا" * 200, "<img src=x onerror=alert(1)>"
    fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": "v", "layer": "fuzzy", "conversation": "c"}
    decision = Decision(text=text, scene="secret-choice", **fields)
    AuditSample(redis, settings).record([decision], 0.03, [[Turn(markup, reply="which order?")]])
    page = open_page(viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    page.get_by_role("link", name="Label", exact=True).tap()
    expect(page.locator(".request .text")).to_have_css("direction", "rtl")
    expect(page.locator(".turn")).to_have_text([markup, "which order?"])
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    with page.expect_response("**/api/next") as reply:
        page.reload()
    assert reply.value.json().keys() == {"id", "text", "subject", "earlier", "likely"}
    assert "secret-choice" not in reply.value.text()
    page.get_by_role("button", name="No scene").tap()
    page.get_by_role("link", name="Live traffic").tap()
    expect(page.get_by_role("row").filter(has_text="secret-choice")).to_contain_text("100% of 1")


def test_with_a_token_the_page_asks_for_it_and_shows_nothing_before(open_page):
    page = open_page(TEXTS[:1], token=SecretStr("sésame, voilà"))
    page.get_by_label("Enter the token").fill("wrong")
    page.keyboard.press("Enter")
    page.get_by_label("not accepted").fill("sésame, voilà")
    assert page.locator(".request").count() == 0
    page.keyboard.press("Enter")
    assert shown(page) == TEXTS[0]


def test_another_sites_form_cannot_post(open_page):
    page = open_page(TEXTS[:1])
    target = f"{page.url}api/publish/preview"
    page.goto(f"data:text/html,<form method=post action='{target}'><button>go</button></form>", wait_until="load")
    with page.expect_response(target) as reply:
        page.get_by_role("button").click()
    assert reply.value.status == 403


def test_an_address_that_others_can_reach_needs_a_token(folder, settings):
    with pytest.raises(ShunterError, match="SHUNTER_REVIEW_TOKEN"), review_page(folder, settings, host="0.0.0.0"):
        pass
