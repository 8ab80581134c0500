from playwright.sync_api import expect

from tests.serving.supervising import answer, supervising, take


def test_plans_show_their_progress_as_text_and_can_be_approved_and_cancelled(open_page, settings, redis):
    with supervising(settings) as client:
        client.submit("quote freight to Oslo and then email it to Bob", id="running")
        client.submit("<b>freight</b> to Lima", id="large", budget={"seconds": 7200})
        answer(redis, take(redis, "agents.quoting"), "progress", detail="<i>asking</i>", usage='{"tokens": 1200}')
        page = open_page(["one request"])
        page.get_by_role("link", name="Plans").click()
        running, large = (page.get_by_role("region", name=f"Plan {name}") for name in ("running", "large"))
        expect(running).to_contain_text("1,200 tokens spent")
        expect(running).to_contain_text("<i>asking</i>")
        expect(large).to_contain_text("<b>freight</b> to Lima")

        large.get_by_role("button", name="Approve").click()
        page.get_by_role("button", name="Approve the plan").click()
        answer(redis, take(redis, "agents.quoting"))
        running.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Cancel the plan").click()
        expect(page.get_by_text("No plan is running.")).to_be_visible()
        assert [client.plan(name).status for name in ("large", "running")] == ["done", "cancelled"]
