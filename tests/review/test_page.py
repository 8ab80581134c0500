"""The review page in Chromium. The requests are model-written."""

import re

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from shunter import Client
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.errors import ShunterError
from shunter.layers.context.conversation import Turn
from shunter.messages import Decision
from shunter.review.app import review_page
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.learning.live_traffic import TRAFFIC
from tests.review.conftest import PHONE
from tests.serving.inline import QUOTE, drain

TEXTS = ["where is my blue folder", "rates to the moon", "who won the match", "clear it at the border", "one more"]


def press(page, key, then):
    page.locator(".task:not([aria-busy])").wait_for()
    page.keyboard.press(key)
    expect(page.locator(".task:not([aria-busy]) .footer")).to_contain_text(then)


def shown(page):
    return page.locator(".task:not([aria-busy]) .request .text").inner_text()


def confirm(page, action):
    """Press Learn or Publish, confirm it, and return what its dialog said."""
    page.locator("header").get_by_role("button", name=action).click()
    said = page.locator("dialog form").inner_text()
    page.get_by_role("dialog").get_by_role("button", name=action).click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    return said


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
    expect(page.locator(".task")).to_contain_text("You have finished the file")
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


def test_three_rounds_of_label_learn_and_publish_and_what_the_page_says_meanwhile(open_page, folder, redis, bundle):
    registry = BundleRegistry(redis, Keys("shunter"))
    registry.publish(bundle)
    labels = {row.text: row.scene for row in TRAFFIC}
    page = open_page(list(labels))
    given = {}
    versions = {bundle.version}
    for count in (3, 37, 5):
        for _ in range(count):
            text = shown(page)
            given[text] = labels[text]
            page.locator(".task").get_by_role("button", name=re.compile(rf"^\d {labels[text] or 'No scene'}")).click()
            expect(page.locator("aside .count")).to_have_text(f"{len(given)} labelled")
        page.get_by_role("button", name="Publish").click()
        expect(page.get_by_role("dialog")).to_contain_text(f"{count} labels will not go live until you press Learn")
        page.keyboard.press("Escape")
        assert f"will learn {count} labels" in confirm(page, "Learn")
        said = confirm(page, "Publish")
        assert "No worker is running" in said
        assert not re.search(r"`|→|[0-9a-f]{12}", said)
        assert {row.text: row.scene for row in load_catalog(folder).learned} == given
        versions.add(registry.current())
    assert len(versions) == 4
    expect(page.locator(".task")).to_contain_text("You have finished the file")
    expect(page.locator("aside .tile").last).to_have_text(re.compile(r"Error\d+%likely \d+% to \d+%"))


def test_publish_lists_every_move(open_page, redis, settings, bundle, router, folder):
    registry = BundleRegistry(redis, Keys(settings.prefix))
    registry.publish(bundle)
    animals = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "owl", "yak"]
    with Client() as client:
        client.submit_many([QUOTE, *(f"the purple {animal} dances" for animal in animals)])
    drain(router, settings)
    page = open_page()
    for animal in animals:
        (folder / "scenes" / f"{animal}.yaml").write_text(f"{{name: {animal}, keywords: [{animal}]}}")
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_role("row").filter(has_text="fallback queue")).to_have_count(len(animals))
    assert registry.current() == bundle.version


def test_a_double_tap_answers_one_request_and_the_next_starts_on_the_phones_screen(open_page):
    page = open_page([f"{text} " * 60 for text in TEXTS], **PHONE | {"viewport": {"width": 360, "height": 420}})
    first = shown(page)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    page.get_by_role("button", name="No scene").tap()
    expect(page.locator(".request .text")).not_to_have_text(first)
    assert page.locator(".request").bounding_box()["y"] >= 0
    page.get_by_role("button", name="No scene").dispatch_event("click")
    page.keyboard.press("0")
    page.clock.resume()
    press(page, "u", "Undone")
    assert shown(page) == first


def test_the_editor_shows_all_that_is_saved_and_search_and_new_scenes_keep_what_was_meant(open_page, folder):
    persian = "پیگیری سفارش"
    (folder / "scenes" / "orders.yaml").write_text(f"{{name: {persian}, keywords: [x1], unless: {{tier: gold}}}}")
    meta = {"tier": "basic", "from": "Ann Unseen"}
    page = open_page([Row(text=text, scene=None, meta=meta, reply="Dear Ann Unseen") for text in TEXTS[:3]])
    shown(page)
    page.keyboard.press("e")
    expect(page.locator(".task")).to_contain_text("and the values below")
    expect(page.locator(".task .chips")).to_have_text("tierbasic")
    page.keyboard.press("Escape")
    for typed, saved in ((" None", "no scene"), (persian.replace("ی", "ي").replace(" ", "\u200c"), persian)):
        page.keyboard.press("/")
        page.get_by_label("Search").fill(typed)
        expect(page.get_by_role("dialog")).not_to_contain_text("Make a new scene")
        press(page, "Enter", f"Saved as {saved}")
    page.keyboard.type("m12n")
    page.get_by_label("Name").fill("customs")
    press(page, "Enter", "Saved as email + finance + customs")
    confirm(page, "Learn")
    assert "Unseen" not in (folder / "learned.jsonl").read_text()


def test_a_phone_shows_earlier_turns_and_right_to_left_text_as_text_but_not_the_routers_choice(
    open_page, redis, settings
):
    text, markup = "سفارش من کجاست؟ " + "ا" * 200, "<img src=x onerror=alert(1)>"
    fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": "v", "layer": "fuzzy", "conversation": "c"}
    decision = Decision(text=text, scene="secret-choice", **fields)
    AuditSample(redis, settings).record([decision], 0.03, [[Turn(markup, reply="which order?")]])
    page = open_page(**PHONE)
    page.get_by_role("link", name="Label", exact=True).tap()
    expect(page.locator(".request .text")).to_have_css("direction", "rtl")
    expect(page.locator(".turn")).to_have_text([markup, "which order?"])
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    with page.expect_response("**/api/next") as reply:
        page.reload()
    assert reply.value.json().keys() == {"id", "text", "subject", "earlier", "likely", "meta"}
    assert "secret-choice" not in reply.value.text()
    redis.config_set("maxmemory", 1)
    try:
        page.get_by_role("button", name="No scene").tap()
        expect(page.locator("aside")).to_contain_text("1 answer will count for the audit")
    finally:
        redis.config_set("maxmemory", 0)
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
