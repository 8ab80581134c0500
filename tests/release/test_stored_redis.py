"""Today's code carries on from what each release left in Redis."""

import json

from shunter import Agent, Client
from tests.release.workshop import answer, as_released, field_paths, json_lines, queued, read_json, running
from tests.workers import eventually


def test_status_shows_the_backlog_and_the_half_done_plan(cli, left_behind, stored):
    status = json.loads(cli("status", "--json").out)
    assert [status["levels"][name] for name in ("backlog", "dead_letters", "running_plans")] == [5, 3, 1]
    # The names of the queues come from the bundle, which is not there.
    assert field_paths(status) >= field_paths(read_json(stored / "printed/status.json") | {"queues": {}})

    plan, released = (
        json.loads(cli("status", "half-done", "--json").out),
        read_json(stored / "printed/status_plan.json"),
    )
    for step in released["steps"]:
        del step["released"], step["due"]
    assert as_released(plan, released) == released
    assert [step["status"] for step in plan["steps"]] == ["done", "running", "waiting"]


def test_a_decision_of_the_release_can_be_awaited(left_behind):
    with Client() as client:
        decision = client.wait("decided", timeout=1)
    assert (decision.scene, decision.text, decision.meta) == ("billing", "resend invoice 8", {"user": 8})


def test_dead_letters_are_listed_as_they_were(cli, left_behind, stored):
    letters, released = json_lines(cli("dead", "list", "--json").out), read_json(stored / "printed/dead_list.jsonl")
    for letter in released:
        del letter["letter"]
    assert as_released(letters, released) == released
    assert [(letter["id"], letter["cause"]) for letter in letters] == [
        ("decided", "id_conflict"),
        ("lost-repo", "invalid"),
        ("blocked", "undeliverable"),
    ]


def test_a_new_worker_serves_the_old_bundle_and_finishes_the_backlog_the_plan_and_a_replay(
    cli, published, left_behind, start_worker, tmp_path, certified
):
    redis = left_behind
    worker = start_worker(SHUNTER_HOME=tmp_path / "empty")
    assert worker.metric("shunter_bundle_info", version=published) == 1
    assert worker.metric("shunter_gate_status", status="certified") == certified
    eventually(lambda: redis.xlen("shunter:requests") == 0)

    with Client() as client:
        fuzzy, exact, code = (client.wait(f"waiting-{name}") for name in ("fuzzy", "exact", "code"))
        assert (fuzzy.layer, fuzzy.scene, fuzzy.plan.budget.tokens) == ("fuzzy", "repairs", 20_000)
        assert (exact.layer, exact.scene, exact.meta) == ("exact", "billing", {"user": 12, "name": "Zoë"})
        assert (code.topology.name, code.topology.files[0], code.queue) == ("MULTIAGENT", "booking.py", "agents.team")
        assert {fuzzy.catalog, exact.catalog, code.catalog} == {published}

        [step] = queued(redis, "agents.rentals")
        answer(redis, step["delivery_id"], booking="tandem 4")
        run = client.wait_plan("half-done", timeout=60)
        assert (run.status, run.spent.tokens, [state.attempt for state in run.steps]) == ("done", 700, [1, 1, 1])

        assert cli("dead", "replay", "--cause", "undeliverable").code == 0
        assert client.wait("blocked").meta == {"user": 7}

    # The backlog repeats "resend invoice 8" under an id that the release had decided, so it comes only once.
    assert [decision["text"] for decision in queued(redis, "agents.accounts")] == [
        "resend invoice 8",
        "receipt 12",
        "invoice without an id",
        "send me the invoice",
        "resend invoice 7",
    ]
    assert queued(redis, "agents.accounts")[3]["step"]["artifacts"][0]["content"] == "tandem 4"
    assert (redis.xlen("shunter:dead"), redis.xlen("shunter:plans:ended")) == (2, 1)


def test_a_rollback_returns_to_the_bundle_of_the_release(cli, published, desk, store):
    with (desk / "scenes/newsletter.yaml").open("a") as scene:
        scene.write("queue: agents.mailing\n")
    assert cli("publish", "--catalog", desk).code == 0
    assert json.loads(cli("status", "--json").out)["bundle"] != published
    assert cli("rollback").code == 0
    assert json.loads(cli("status", "--json").out)["bundle"] == published


def test_an_agent_handles_a_step_that_the_release_delivered(left_behind):
    jobs = []
    with running(Agent("agents.rentals", jobs.append, deliver="stream")):
        [job] = eventually(lambda: jobs)
    assert (job.text, job.inputs[0].content) == ("reserve a tandem for Sunday", "tube replaced")
    [(_, result)] = left_behind.xrange("shunter:results")
    assert (result["delivery_id"], result["status"]) == ("half-done#part-2.1", "done")


def test_the_sample_and_the_corrections_reach_review(cli, desk, left_behind, tmp_path):
    assert cli("review", "--catalog", desk, "--export", tmp_path / "review.jsonl").code == 0
    rows = json_lines((tmp_path / "review.jsonl").read_text())
    assert {(row["text"], row["source"], row["suggested"]) for row in rows} == {
        ("recommend a jazz album", "fallback", ""),
        ("which planet is the largest", "llm", "none"),
        ("the kickstand will not fold", "correction", "repairs"),
        ("what rhymes with orange", "correction", "none"),
    }


def test_verdicts_and_corrections_join_the_rows_that_the_release_learned(cli, desk, left_behind):
    assert cli("learn", "--catalog", desk).code == 0
    rows = json_lines((desk / "learned.jsonl").read_text())
    assert {(row["text"], row["scene"] or "none", row["source"]) for row in rows} == {
        ("how tall do giraffes grow", "none", "llm"),
        ("the mudguard rattles", "repairs", "correction"),
        ("which planet is the largest", "none", "llm"),
        ("the kickstand will not fold", "repairs", "correction"),
        ("what rhymes with orange", "none", "correction"),
    }
