"""The console's tabs in Chromium, served once for all tests. The requests are model-written."""

import shutil
from dataclasses import replace
from importlib.resources import files
from typing import get_args

import httpx
import pytest
from playwright.sync_api import expect

from shunter.catalog.samples import sample_folder
from shunter.layers.tightening import Tightening
from shunter.messages import LayerName, Limits, Reason, to_json
from shunter.plans.control import approve
from shunter.review.app import review_page
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from shunter.transport.plan_store import load_plan
from shunter.transport.tightening_store import StoredTightening, TighteningStore
from tests.checkouts import SHOP, write_files
from tests.plans.driver import DrivenPlan
from tests.plans.samples import decision
from tests.review.conftest import PHONE
from tests.serving.inline import QUOTE
from tests.serving.supervising import answer, settled, small_bundle, supervising, take
from tests.workers import eventually

KEYS = Keys("shunter")
TWO_PARTS = "quote freight to Oslo and then email it to Bob"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    root = tmp_path_factory.mktemp("console")
    desk = shutil.copytree(sample_folder("logistics"), root / "desk")
    write_files(root / "shop", SHOP)
    with (desk / "catalog.yaml").open("a") as config:
        config.write("repos: {shop: ../shop}\n")
    (desk / "scenes" / "vip.yaml").write_text("{name: vip, keywords: [concierge], when: {tier: gold}}")
    return desk


@pytest.fixture(scope="module")
def url(desk, redis_server):
    with review_page(desk, Settings(redis_url=redis_server.url)) as url:
        # This compiles the catalogue, which on a busy machine outlasts the browser's patience.
        httpx.get(f"{url}/api/folder", timeout=600, trust_env=False).raise_for_status()
        yield url


def confirm(scope, button, action=None):
    scope.get_by_role("button", name=button, exact=True).click()
    scope.page.get_by_role("dialog").get_by_role("button", name=action or button).click()


def plan_card(page, name):
    return page.get_by_role("region", name=f"Plan {name}")


def store(redis, run):
    redis.set(KEYS.plan(run.id), to_json(run))
    redis.zadd(KEYS.due_plans, {run.id: run.due})


def test_health_comes_first_agrees_with_status_and_its_numbers_lead_to_requests(visit, url, settings, redis, cli):
    with supervising(settings) as client:
        client.wait(client.submit("revenue in May"))
        redis.xadd(KEYS.requests, {"id": "broken", "text": "the broken one", "priority": "soon"})
        eventually(lambda: redis.xlen(KEYS.dead))
    client.submit("still waiting")
    page = visit(url, **PHONE)
    expect(page.get_by_role("link", name="Dead letters")).to_contain_text("1")
    expect(page.locator(".updated")).to_contain_text("Updated at")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for tab in page.get_by_role("navigation").get_by_role("link").all():
        expect(tab).to_be_in_viewport(ratio=1)
    expect(page.locator("main")).to_contain_text("shunter learn --follow has not run lately")
    status = cli("status")
    for line in status.out.splitlines()[1:]:
        assert line[:14].strip().partition(":")[0] in page.locator("main").inner_text()
    for warning in status.err.splitlines():
        expect(page.locator("main")).to_contain_text(warning[len("warning: ") :].replace("`", ""), ignore_case=True)

    page.get_by_role("link", name="Backlog").tap()
    expect(page.get_by_role("dialog")).to_contain_text("still waiting")
    page.get_by_role("button", name="Close").tap()
    letters = page.get_by_role("region", name="Dead letters")
    expect(letters).to_contain_text("the broken one")
    confirm(letters, "Replay")
    expect(page.locator("#toast")).to_contain_text("No worker is running")
    assert (redis.xlen(KEYS.dead), redis.xlen(KEYS.requests)) == (0, 2)
    page.locator(".parts").get_by_role("link", name="1").tap()
    expect(page.locator(".record summary")).to_contain_text("revenue in May")


def test_the_live_bundle_is_compared_with_the_folder_and_only_the_one_shown_is_rolled_back(visit, url, redis, bundle):
    registry = BundleRegistry(redis, KEYS)
    registry.publish(small_bundle())
    registry.publish(bundle)
    page = visit(url)
    router = page.get_by_role("region", name="The live router")
    expect(router).to_contain_text("The folder differs from what is live")
    refused = page.request.post(f"{url}/api/rollback", data={"bundle": small_bundle().version})
    assert "another version has gone live" in refused.json()["detail"]
    confirm(router, "Roll back")
    expect(router).to_contain_text(small_bundle().version)
    assert registry.current() == small_bundle().version


def test_with_redis_down_each_open_tab_says_that_its_figures_are_old(visit, url, settings, redis, redis_server):
    with supervising(settings) as client:
        client.submit(TWO_PARTS, id="running")
        answer(redis, take(redis, "agents.quoting"), "progress", detail="asking")
    pages = [visit(url, tab) for tab in ("#plans", "#health", "#traffic")]
    for page in pages:
        expect(page.locator(".updated")).to_be_visible()
    redis_server.kill()
    try:
        for page in pages:
            expect(page.get_by_role("alert")).to_contain_text("Not up to date. Redis cannot be used")
        expect(pages[0].get_by_role("button", name="Cancel")).to_be_disabled()
        expect(pages[0].get_by_role("cell", name="asking")).not_to_have_text(
            pages[0].get_by_role("cell", name="asking").inner_text()
        )
    finally:
        redis_server.start()
    expect(pages[0].get_by_text("No plan is running.")).to_be_visible()
    expect(pages[0].get_by_role("alert")).to_have_count(0)


def test_a_tab_whose_figures_are_slow_to_read_reads_them_less_often(visit, url, settings):
    page = visit(url, "#try")
    page.get_by_label("Subject").wait_for()
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    readings = []

    def take_a_second(route):
        readings.append(route.request)
        page.clock.run_for(1000)
        route.continue_()

    page.route("**/api/plans", take_a_second)
    page.get_by_role("link", name="Plans").click()
    expect(page.locator(".updated")).to_be_visible()
    page.clock.run_for(9000)
    assert len(readings) == 1
    with page.expect_response("**/api/plans"):
        page.clock.run_for(2000)


def test_plans_are_followed_approved_and_cancelled_and_a_failed_one_stays_to_be_replayed(visit, url, settings, redis):
    with supervising(settings) as client:
        client.submit(TWO_PARTS, id="running")
        client.submit("<b>freight</b> to Lima", id="large", subject="Peru", budget={"seconds": 7200, "retries": 0})
        answer(redis, take(redis, "agents.quoting"), "progress", detail="<i>asking</i>", usage='{"tokens": 1200}')
        page = visit(url, "#plans")
        running = plan_card(page, "running")
        large = plan_card(page, "large")
        expect(running).to_contain_text("1,200 tokens spent")
        expect(running).to_contain_text("<i>asking</i>")
        expect(large).to_contain_text("Peru<b>freight</b> to Lima")
        expect(large).to_contain_text("7,200 seconds. The limit is 5,000 seconds.")

        confirm(running, "Cancel", "Cancel the plan")
        confirm(large, "Approve", "Approve the plan")
        answer(redis, take(redis, "agents.quoting"), "failed", detail="no carrier")
        expect(large.locator(".remark")).to_contain_text("no carrier")
        confirm(large, "Replay", "Replay the plan")
        answer(redis, take(redis, "agents.quoting"))
        expect(large).to_have_count(0)
        assert [client.plan(name).status for name in ("large", "running")] == ["done", "cancelled"]


def test_an_approval_is_refused_if_the_plan_escalated_behind_its_dialog(visit, url, redis):
    plan = DrivenPlan(decision(topology="SUBAGENT"), approve_above={"tokens": 20_000})
    store(redis, plan.run)
    page = visit(url, "#plans")
    page.get_by_role("button", name="Approve").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"{plan.run.committed.tokens:,} tokens")
    plan.run = approve(plan.run, 1, Limits(tokens=plan.run.committed.tokens))
    plan.wait(1)
    plan.answer("subagent", "escalate")
    store(redis, plan.run)

    dialog.get_by_role("button", name="Approve the plan").click()
    expect(dialog).to_contain_text("more than this approval names")
    assert load_plan(redis, KEYS, "r")[0].status == "awaiting_approval"
    page.keyboard.press("Escape")
    expect(plan_card(page, "r")).to_contain_text(f"{plan.run.committed.tokens:,} tokens")
    confirm(plan_card(page, "r"), "Approve", "Approve the plan")
    expect(page.locator("#toast")).to_contain_text("Approved, but no worker is running")


def test_a_named_catalogues_page_neither_shows_nor_changes_what_is_anothers(visit, desk, settings, redis):
    waiting = DrivenPlan(decision("asks"), approve_above={"tokens": 1}).run
    for name in ("ours", "theirs", None):
        BundleRegistry(redis, Keys("shunter", name)).publish(small_bundle())
        store(redis, replace(waiting, decision=replace(waiting.decision, id=f"of-{name}", catalog_name=name)))
        letter = {"v": 1, "cause": "invalid", "error": "", "source": "requests", "entry": "1-1", "catalog": name or ""}
        entry = redis.xadd(KEYS.dead, letter | {"text": f"sent to {name}"}).decode()
    with review_page(desk, settings.for_catalog("ours")) as url:
        page = visit(url)
        expect(page.locator("#dead .text").first).to_have_text("sent to ours")
        expect(page.get_by_role("heading", level=1)).to_have_text("deskours")
        assert "theirs" not in page.locator("main").inner_text()
        expect(page.get_by_role("link", name="Dead letters")).to_contain_text("3in all catalogues")
        page.get_by_role("link", name="Running plans").click()
        expect(page.get_by_role("region")).to_contain_text("of-ours")
        for command in ("approve", "cancel"):
            reply = page.request.post(f"{url}/api/plans/{command}", data={"id": "of-theirs", "budget": {}})
            assert "has no plan" in reply.json()["detail"]
        assert page.request.post(f"{url}/api/replay", data={"entries": [entry]}).json()["replayed"] == 0


def test_the_number_of_failed_messages_leads_to_them_and_another_catalogues_are_out_of_reach(visit, url, redis, bundle):
    BundleRegistry(redis, KEYS).publish(small_bundle())
    BundleRegistry(redis, Keys("shunter", "theirs")).publish(bundle)
    redis.lpush("agents.legal:failed", to_json(replace(decision("ours"), text="write to ann@example.com")), "junk")
    redis.lpush("agents.flight_status:failed", to_json(replace(decision("theirs"), catalog_name="theirs")))
    page = visit(url)
    page.locator(".parts", has_text="agents.legal:failed").get_by_role("link", name="2").click()
    expect(page.get_by_role("dialog")).to_contain_text("write to [email]")
    page.keyboard.press("Escape")
    assert "flight_status" not in page.locator("main").inner_text()
    refused = page.request.post(f"{url}/api/replay-queue", data={"queue": "agents.flight_status"})
    assert "has no queue" in refused.json()["detail"]
    confirm(page.locator("main"), "Replay")
    expect(page.locator("#toast")).to_contain_text("Put 1 message back")
    assert (redis.llen("agents.legal"), redis.llen("agents.flight_status:failed")) == (1, 1)


def test_a_trial_is_decided_by_the_gate_as_workers_have_tightened_it(visit, url, redis):
    page = visit(url, "#try")
    page.get_by_label("Request", exact=True).fill(QUOTE)
    page.keyboard.press("Enter")
    expect(page.locator(".destination")).to_contain_text("quoting")
    version = page.request.get(f"{url}/api/folder").json()["bundle"]
    broken = Tightening(least_confidence=1.0)
    store = TighteningStore(redis, KEYS)
    store.write("examples", StoredTightening(tightening=broken, bundle=version, llm=None))
    store.note_change(broken)
    page.keyboard.press("Enter")
    expect(page.locator(".destination")).to_contain_text("the fallback queue")
    expect(page.locator("[aria-live] .card")).to_contain_text("The audit found the budget broken")
    page.get_by_role("link", name="Health").click()
    expect(page.get_by_role("region", name="The live router")).to_contain_text("Tightened for a broken budget")


def test_the_page_has_words_for_every_layer_and_reason():
    script = (files("shunter.review") / "static" / "decision.js").read_text()
    names = {*get_args(LayerName), *get_args(Reason)} - {"fallback"}
    assert [name for name in names if f"\n  {name}: " not in script] == []


def test_traffic_counts_requests_and_leads_to_history_which_can_be_searched(visit, url, settings, redis):
    with supervising(settings) as client:
        client.submit(TWO_PARTS, id="parts", traceparent=f"00-{'1' * 32}-{'2' * 16}-01")
        client.wait(client.submit("revenue in May", id="moved", meta={"customer": 42}))
        client.feedback("moved", "legal")
        client.cancel("parts")
        for turn in ("some damage", "more damage"):
            client.wait(client.submit(turn, conversation="chat"))
        settled(redis)
    page = visit(url, "#traffic")
    expect(page.locator(".traffic")).to_contain_text("About 4 requests")
    expect(page.locator("main")).to_contain_text("3 sampled decisions")
    page.get_by_role("link", name="email").click()
    expect(page.locator(".record summary")).to_contain_text("Its plan ended as cancelled")
    page.get_by_label("Scene").fill("")
    page.get_by_text("More filters").click()
    page.get_by_label("Meta").fill("customer=42")
    page.keyboard.press("Enter")
    page.get_by_text("rerouted from finance to legal").click()
    expect(page.locator(".record")).to_contain_text('{"customer":42}')
    page.goto(f"{url}#history?status=cancelled")
    page.get_by_text(TWO_PARTS).click()
    expect(page.locator(".record")).to_contain_text(f"Trace{'1' * 32}")
    page.get_by_label("Since").fill("lately")
    page.keyboard.press("Enter")
    expect(page.locator(".remark.over").last).to_contain_text("is not a time")


def test_a_trial_shows_all_that_the_router_found_and_never_under_another_text(visit, url, settings):
    page = visit(url, "#try")
    result = page.locator("[aria-live] .card")

    def route(text, **fields):
        for label in ("Subject", "Meta", "Repository"):
            page.get_by_label(label).fill(fields.get(label, ""))
        page.get_by_label("Request", exact=True).fill(text)
        expect(result).to_have_count(0)
        page.keyboard.press("Enter")
        return result

    expect(route(f"{QUOTE}\n\n> an older mail", Subject="Rates")).to_contain_text("What was readRates")
    expect(route("I need the concierge", Meta='{"tier": "gold"}')).to_contain_text("Rulewhen: {tier: gold}")
    expect(route("quote air freight to Oslo and then email the quote to Bob")).to_contain_text("after 1")
    expect(route("don't send an email to the customer")).to_contain_text("Declineddon't send an email")
    expect(route("rename round_price in shop/money.py", Repository="shop")).to_contain_text("Topology")
    score = route("purple elephants dance quietly").locator(".share").first
    filled = score.locator("i").bounding_box()["width"] / score.locator(".bar").bounding_box()["width"]
    assert filled == pytest.approx(float(score.inner_text()), abs=0.02)
    route("anything", Meta="{tier")
    expect(page.get_by_role("alert")).to_contain_text("Meta: Invalid JSON")
    page.get_by_role("button", name="Add an earlier turn").click()
    page.get_by_label("The user said").fill(QUOTE)
    page.get_by_label("The agent answered").fill("How heavy are they?")
    expect(route("about 400 kilos each")).to_contain_text("The conversation so far points to this scene")
