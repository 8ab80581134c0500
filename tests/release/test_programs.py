"""Programs written from the latest release's manual, run against one of today's workers."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from threading import Thread

import pytest
from celery import Celery
from prometheus_client.parser import text_string_to_metric_families
from redis import Redis

from shunter import (
    Agent,
    AsyncClient,
    BacklogFull,
    Budget,
    CatalogError,
    Client,
    DeadLettered,
    Decision,
    Escalate,
    InvalidMessage,
    Job,
    Limits,
    NotMine,
    OverBudget,
    PlanRun,
    Request,
    Router,
    ShunterError,
    StepRun,
    WaitTimeout,
    celery_agent,
    load_router,
)
from tests.release.released import LATEST, STORED
from tests.release.workshop import THREE_STEPS, WIDE_FIX, field_paths, json_lines, queued, read_json, running
from tests.scripted_llm import ScriptedLlm, choose
from tests.workers import Worker, eventually

DESK = STORED / LATEST / "desk"
BIN = Path(sys.executable).parent
# The type and the labels of the metrics that this file's worker counts.
METRICS = {
    "shunter_backlog": "gauge",
    "shunter_backlog_age_seconds": "gauge",
    "shunter_agent_queue_depth": "gauge queue",
    "shunter_dead_letters_stored": "gauge",
    "shunter_plans_running": "gauge",
    "shunter_ready": "gauge",
    "shunter_queue_wait_seconds": "histogram",
    "shunter_end_to_end_seconds": "histogram",
    "shunter_layer_seconds": "histogram layer",
    "shunter_batch_size": "histogram",
    "shunter_dead_letters_total": "counter cause",
    "shunter_duplicates_total": "counter",
    "shunter_reclaimed_total": "counter",
    "shunter_redis_errors_total": "counter",
    "shunter_decisions_total": "counter layer scene",
    "shunter_fallbacks_total": "counter reason",
    "shunter_expected_fallback_rate": "gauge",
    "shunter_drift": "gauge",
    "shunter_gate_status": "gauge status",
    "shunter_gate_max_error": "gauge",
    "shunter_bundle_info": "gauge version",
    "shunter_bundle_loads_total": "counter outcome",
    "shunter_llm_calls_total": "counter outcome",
    "shunter_llm_failures_total": "counter kind",
    "shunter_llm_tokens_total": "counter direction",
    "shunter_llm_cache_hits_total": "counter source",
    "shunter_llm_seconds": "histogram",
    "shunter_topologies_total": "counter topology",
    "shunter_plans_total": "counter status",
    "shunter_steps_total": "counter attempt",
    "shunter_results_total": "counter status",
}


@pytest.fixture(scope="module")
def redis(redis_server, home):
    """One Redis for the whole file, since its tests share a worker."""
    with pytest.MonkeyPatch.context() as patch, Redis.from_url(redis_server.url, decode_responses=True) as redis:
        patch.setenv("SHUNTER_REDIS_URL", redis_server.url)
        redis.flushall()
        yield redis


@pytest.fixture(scope="module")
def worker(redis):
    def script(call):
        return choose(None) if "giraffes" in call.user else "pardon?"

    command = (sys.executable, "-m", "celery", "-A", "shunter_tasks", "worker")
    # The tests send a hundred numbered texts, which are unlike the examples. A tightened gate has no drift.
    with ScriptedLlm(script) as llm, Worker(DESK, command, **llm.env, SHUNTER_AUTO_TIGHTEN="false") as worker:
        yield worker.ready()


@pytest.fixture
def client(worker, redis):
    for queue in redis.scan_iter("agents.*"):
        redis.delete(queue)
    with Client() as client:
        yield client


def test_a_producer_submits_and_waits(client, redis_server):
    with Client(redis_url=redis_server.url, prefix="shunter", max_backlog=10) as producer:
        request = producer.submit(text="resend invoice 1", id="one", repo=None, budget={"calls": 5}, meta={"user": 42})
        decision = producer.wait(id=request, timeout=30)
        assert producer.decision(id="one") == decision
        assert (producer.decision("unsent"), producer.plan(id="one")) == (None, None)
    assert isinstance(decision, Decision)
    assert (decision.v, decision.id, decision.delivery_id, decision.meta) == (1, "one", "one", {"user": 42})
    assert (decision.scene, decision.queue, decision.layer) == ("billing", "agents.accounts", "exact")

    requests = ["I was billed too much", Request("two", "receipt 2", meta=[2]), Request(id="three", text=WIDE_FIX)]
    requests.append(Request("four", WIDE_FIX, "shop", Limits(tokens=1), {}))
    fuzzy, exact, _, starved = map(client.wait, client.submit_many(requests=requests))
    assert (fuzzy.layer, fuzzy.candidates[0].scene, exact.id, exact.meta) == ("fuzzy", "billing", "two", [2])
    assert (starved.layer, starved.reason, starved.queue) == ("fallback", "over_budget", "agents.general")


def test_a_producer_gets_the_documented_errors(client, redis_server):
    with pytest.raises(InvalidMessage):
        client.submit(" ")
    with pytest.raises(DeadLettered, match="invalid"):
        client.wait(client.submit("fix it", repo="garage"))
    with pytest.raises(ShunterError, match="no plan"):
        client.wait_plan(client.submit("receipt 3"))
    with Client(redis_server.url, prefix="unserved", max_backlog=1) as unserved:
        request = unserved.submit("receipt 4")
        with pytest.raises(BacklogFull):
            unserved.submit("receipt 5")
        with pytest.raises(WaitTimeout):
            unserved.wait(request, 0.01)


def test_a_producer_watches_and_corrects(cli, client, tmp_path):
    watched = []
    Thread(target=lambda: watched.append(next(client.watch())), daemon=True).start()
    eventually(lambda: client.wait(client.submit("receipt 6")) and watched)
    assert watched[0].text == "receipt 6"
    client.correct(text="the basket is bent", scene="repairs")
    client.correct("tell me a riddle", None)
    assert cli("review", "--catalog", DESK, "--export", tmp_path / "review.jsonl").code == 0
    suggested = {row["text"]: row["suggested"] for row in read_json(tmp_path / "review.jsonl")}
    assert (suggested["the basket is bent"], suggested["tell me a riddle"]) == ("repairs", "none")


def test_a_conversation_is_held_and_released(client):
    def turn(text):
        return client.wait(client.submit(text, conversation="chat-17", priority="high"))

    assert turn("resend invoice 17").conversation == "chat-17"
    client.reply("chat-17", "For which month?")
    client.hold("chat-17", "billing", seconds=120)
    held = turn("join the newsletter")
    assert (held.scene, held.layer, held.confidence) == ("billing", "context", None)
    client.release("chat-17")
    assert turn("join the newsletter").scene == "newsletter"


def test_an_agent_passes_on_what_is_not_its_own(client, redis):
    def refuse(job):
        raise NotMine("rentals")

    with running(Agent("agents.accounts", refuse)):
        request = client.submit("an invoice for the cargo bike", subject="Hire")
        [moved] = eventually(lambda: queued(redis, "agents.rentals"))
    assert (moved["id"], moved["subject"], moved["rerouted_from"]) == (request, "Hire", ["billing"])


def test_an_async_producer_submits_and_cancels_a_plan(client):
    async def produce():
        async with AsyncClient() as producer:
            decision = await producer.wait(await producer.submit(THREE_STEPS))
            await producer.cancel(decision.id)
            return await producer.wait_plan(decision.id, timeout=60)

    assert asyncio.run(produce()).status == "cancelled"


def test_any_redis_client_is_a_producer_and_gets_every_released_field(client, redis):
    fields = {"id": "raw", "text": WIDE_FIX, "repo": "shop", "budget": '{"tokens": 900000}', "meta": '{"user": 1}'}
    redis.xadd("shunter:requests", fields)
    message = eventually(lambda: queued(redis, "agents.team"))[0]
    assert (message["id"], message["meta"], message["step"]["id"]) == ("raw", {"user": 1}, "group-1")
    released = read_json(STORED / LATEST / "printed/route.jsonl")[-1]
    # The release left these out of a message unless they were set.
    unset = {"conversation", "subject", "priority", "rerouted_from", "read", "rule", "catalog_name"}
    assert message.keys() >= released.keys() - unset
    assert field_paths(message["topology"]) >= field_paths(released["topology"])


def test_agents_carry_out_a_plan(client):
    seen = {}

    def repair(job: Job):
        if job.step.attempt == 1:
            raise RuntimeError("no spare tube")
        assert job.affords(iterations=1, calls=1, tokens=350, handoffs=0)
        assert not job.affords(tokens=job.left.tokens + 1)
        job.spend(iterations=1, calls=1, tokens=350, handoffs=0)
        job.attach(kind="receipt", content="tube replaced")

    async def rent(job: Job):
        seen.update(job=job, inputs=[(artifact.kind, artifact.content) for artifact in job.inputs])

    repairs = Agent(queue="agents.repairs", handler=repair, deliver="list", lease=15)
    with running(repairs), running(Agent("agents.rentals", rent, deliver="stream")):
        run = client.wait_plan(id=client.submit(THREE_STEPS, budget={"tokens": 20_000}), timeout=60)

    assert (type(run), type(run.steps[0]), type(run.spent)) == (PlanRun, StepRun, Budget)
    assert (run.status, run.cause, run.spent.tokens, run.spent.retries) == ("done", None, 350, 1)
    assert [(state.step.scene, state.status) for state in run.steps] == [
        ("repairs", "done"),
        ("rentals", "done"),
        ("billing", "done"),
    ]
    job = seen["job"]
    assert (job.text, job.decision.original_text) == ("reserve a tandem for Sunday", THREE_STEPS)
    assert (job.step.id, job.step.files, seen["inputs"]) == ("part-2", (), [("receipt", "tube replaced")])
    assert 0 < job.step.contract.budget.tokens < 20_000


def test_an_agent_escalates_and_overspending_halts_the_plan(client):
    refusals = {}

    def escalate(job):
        raise Escalate("the crash is elsewhere")

    def overspend(job):
        try:
            job.spend(tokens=10**9)
        except OverBudget as error:
            refusals[job.text] = str(error)

    with running(Agent("agents.team", escalate)):
        request = client.submit(WIDE_FIX, repo="shop")
        eventually(lambda: (run := client.plan(request)) and run.escalations == ("MULTIAGENT",))
    with running(Agent("agents.repairs", overspend)):
        assert client.wait_plan(client.submit("mend a puncture"), 60).status == "halted"
    assert refusals["mend a puncture"] == "tokens: 1000000000 against a budget of 50000"


def test_celery_sends_a_request_by_the_name_of_the_task(client, redis_server):
    with Celery(broker=redis_server.url, backend=redis_server.url, set_as_current=False) as app:
        options = {"id": "by-name", "repo": None, "budget": {"tokens": 10}, "meta": {"user": 42}}
        decision = app.send_task("shunter.route", ["receipt 7"], options, queue="shunter:tasks:route").get(timeout=30)
    assert (decision["id"], decision["scene"], decision["meta"]) == ("by-name", "billing", {"user": 42})


def test_celery_sends_a_request_through_the_imported_task(client):
    program = "import shunter_tasks; print(shunter_tasks.route.delay('receipt 8').get(timeout=30)['scene'])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "billing\n"


def test_a_celery_task_is_an_agent(client, redis, redis_server):
    app = Celery(broker=redis_server.url, set_as_current=False)

    @app.task(name="repair", shared=False)
    @celery_agent
    def repair(job: Job):
        job.attach("receipt", f"done: {job.text}")

    request = client.submit("patch a puncture")
    repair.apply(eventually(lambda: queued(redis, "agents.repairs")), throw=True)
    assert client.wait_plan(request, 60).steps[0].artifacts[0].content == "done: patch a puncture"

    client.wait(client.submit("join the newsletter"))
    with app.connection_for_read() as broker, broker.SimpleQueue("agents.newsletter", no_ack=True) as queue:
        message = queue.get(timeout=30)
    assert (message.headers["task"], message.payload[:2]) == ("subscribe", [[], {"prompt": "join the newsletter"}])


def test_a_router_decides_in_the_callers_process(tmp_path):
    router = load_router(folder=str(DESK))
    assert isinstance(router, Router)
    assert router.route(text="receipt 9").scene == "billing"
    assert [one.scene for one in router.route_many(texts=["may I rent a bike", "sing a song"])] == ["rentals", None]
    assert router.route_many([WIDE_FIX], repo="shop")[0].topology.files[0] == "booking.py"
    with pytest.raises(InvalidMessage):
        router.route("fix it", repo="garage")
    with pytest.raises(CatalogError):
        load_router(tmp_path / "nowhere")


def test_the_commands_send_and_show_requests(cli, client, redis, redis_server, tmp_path):
    def run(*arguments):
        done = cli(*arguments, "--redis-url", redis_server.url)
        assert done.code == 0, done.err
        return done.out

    sent = json.loads(run("send", "receipt 10", "--id", "sent", "--meta", "[1]", "--timeout", "30", "--json"))
    assert (sent["id"], sent["scene"], sent["meta"]) == ("sent", "billing", [1])
    assert json.loads(run("status", "sent", "--json")) == sent
    (tmp_path / "requests.csv").write_text("message\nreceipt 11\nreceipt 12\n")
    ids = run("send", "--file", tmp_path / "requests.csv", "--text-column", "message", "--no-wait").split()
    assert [client.wait(request).text for request in ids] == ["receipt 11", "receipt 12"]
    [beat] = json.loads(run("status", "--json"))["workers"]
    assert beat.keys() >= {"v", "name", "metrics_port", "bundle", "gate", "shadow", "trouble", "refused"}

    redis.delete("shunter:dead")
    redis.set("agents.accounts", "not a list")
    for request in ("first", "second"):
        assert cli("send", "receipt 13", "--id", request).code == 2
    [letter] = json_lines(run("dead", "list", "--cause", "undeliverable", "--limit", "1", "--json"))
    redis.delete("agents.accounts")
    run("dead", "replay", letter["id"])
    run("dead", "replay", "--all")
    eventually(lambda: [one["id"] for one in queued(redis, "agents.accounts")] == ["second", "first"])


def test_the_installed_command_tails_decisions(client):
    with subprocess.Popen([BIN / "shunter", "tail", "--count", "1", "--json"], stdout=subprocess.PIPE) as tail:
        try:
            eventually(lambda: client.wait(client.submit("receipt 14")) and tail.poll() is not None)
        finally:
            tail.kill()
        assert json.loads(tail.stdout.read())["text"] == "receipt 14"


def test_the_commands_make_and_try_a_catalogue(cli, desk, monkeypatch):
    def run(line):
        done = cli(*line.split())
        assert done.code == 0, done.err
        return done.out

    monkeypatch.chdir(desk.parent)
    assert run("--version").startswith("shunter ")
    for name, flags, scene in [
        ("starter", "", "billing"),
        ("freight", "--sample logistics", "quoting"),
        ("software", "--sample software", "product"),
    ]:
        run(f"init {name} {flags}")
        assert Path(name, "scenes", f"{scene}.yaml").exists()

    Path("rows.csv").write_text("message,label\nreceipt 15,billing\nthe frame is cracked,repairs\n")
    columns = "--text-column message --scene-column label"
    figures = json.loads(run(f"eval rows.csv --catalog desk --json --html report.html {columns}"))
    assert (figures["rows"], figures["top1"]) == (2, 1)
    assert "<html" in Path("report.html").read_text()
    decisions = json_lines(run("route --file rows.csv --text-column message --catalog desk --json"))
    assert decisions[0]["scene"] == "billing"
    assert "shop: 5 files" in run("index --catalog desk")
    run(f"import rows.csv --into new --encoder sentence-transformers/all-MiniLM-L6-v2 {columns}")
    assert "the frame is cracked" in Path("new/scenes/repairs.yaml").read_text()


def test_a_worker_exports_the_metrics_with_their_types_and_labels_and_both_probes(client, worker, redis):
    texts = [f"receipt {number}" for number in range(100)] + ["how tall do giraffes grow", "recommend a jazz album"]
    for request in [*client.submit_many(texts), client.submit(WIDE_FIX, repo="shop")]:
        client.wait(request)
    assert client.wait(client.submit("how tall do giraffes grow")).reason == "llm_none"
    with running(Agent("agents.repairs", lambda job: None)):
        client.wait_plan(client.submit("a slow puncture"), 60)
    eventually(lambda: worker.metric("shunter_results_total", status="done"))

    exported = set()
    for family in text_string_to_metric_families(worker.get("/metrics")[1]):
        name = family.name + "_total" * (family.type == "counter")
        exported |= {(name, what) for sample in family.samples for what in (family.type, *sample.labels)}
    assert {(name, what) for name, facts in METRICS.items() for what in facts.split()} - exported == set()
    assert [worker.get(path)[0] for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_shadow_worker_delivers_only_to_its_own_stream(redis, redis_server):
    command = (sys.executable, "-m", "shunter", "worker", "--shadow", "--catalog", DESK, "--metrics-host", "127.0.0.1")
    redis.delete("agents.accounts")
    with Worker(command=(*command, "--redis-url", redis_server.url), SHUNTER_PREFIX="trial") as worker:
        worker.ready()
        redis.xadd("trial:requests", {"text": "receipt 16"})
        [decision] = eventually(lambda: queued(redis, "trial:shadow"))
    assert (decision["queue"], redis.exists("agents.accounts")) == ("agents.accounts", 0)
