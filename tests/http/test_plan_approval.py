from tests.serving.supervising import supervising, take
from tests.workers import eventually


def test_a_plan_is_approved_reports_progress_and_is_refused_as_misrouted_over_http(http, settings, redis):
    def report(message, status, **fields):
        body = {"delivery_id": message.delivery_id, "status": status, **fields}
        assert http.post("/v1/results", json=body).status_code == 202

    with supervising(settings):
        http.post("/v1/requests?wait=60", json={"id": "r", "text": "freight to Lima", "budget": {"seconds": 7200}})
        assert [plan["status"] for plan in http.get("/v1/plans").json()] == ["awaiting_approval"]
        refused = http.post("/v1/plans/r/approve", json={"budget": {"seconds": 6000}})
        assert (refused.status_code, '"seconds": 7200' in refused.json()["detail"]) == (409, True)
        assert http.post("/v1/plans/r/approve").json()["status"] == "running"
        step = take(redis, "agents.quoting")
        report(step, "progress", detail="asking carriers", usage={"tokens": 30})
        assert eventually(lambda: http.get("/v1/plans/r").json()["steps"][0]["progress"]) == "asking carriers"
        report(step, "not_mine", scene="customs")
        report(take(redis, "agents.customs"), "done", usage={"tokens": 5})
        plan = http.get("/v1/plans/r?wait=60").json()
    assert (plan["status"], plan["steps"][0]["spent"]["tokens"]) == ("done", 35)


def test_the_answer_to_progress_tells_an_agent_that_its_plan_was_cancelled(http, settings, redis):
    with supervising(settings) as client:
        request = client.submit("freight to Lima")
        progress = {"delivery_id": take(redis, "agents.quoting").delivery_id, "status": "progress"}
        assert http.post("/v1/results", json=progress).json()["stop"] is None
        client.cancel(request)
        answer = http.post("/v1/results", json=progress | {"usage": {"tokens": 9}})
        assert (answer.status_code, answer.json()["stop"]) == (202, "its plan was cancelled")
        eventually(lambda: client.plan(request).spent.tokens == 9)


def test_late_feedback_brings_its_own_decision(http, settings, redis):
    with supervising(settings):
        decision = http.post("/v1/requests?wait=60", json={"id": "r", "text": "show our revenue"}).json()
        redis.delete("shunter:outcome:r")
        feedback = {"id": "r", "scene": "legal"}
        assert http.post("/v1/feedback", json=feedback).status_code == 404
        assert http.post("/v1/feedback", json=feedback | {"id": "other", "decision": decision}).status_code == 422
        assert http.post("/v1/feedback", json=feedback | {"decision": decision}).status_code == 202
        assert take(redis, "agents.legal").id == "r"
