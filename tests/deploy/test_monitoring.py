"""Two real workers and a gateway under mixed load, a real Prometheus that scrapes them, and their pages."""

import json
import math
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import count, islice
from threading import Thread

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from shunter import Agent, Client, Escalate, Request
from shunter.catalog.loader import load_catalog
from shunter.catalog.samples import sample_folder
from shunter.compile.build import compile_catalog
from shunter.learning.audit import Audit, answered
from shunter.serving.private_redis import PrivateRedis, free_port
from shunter.settings import Settings
from shunter.transport.audit_labels import AuditRecord
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.learning_record import LearningRecord, LearningStatus, LearningStore, Round
from tests.deliveries.endpoint import SECRET, Endpoint
from tests.deploy.programs import DEPLOY, ROOT, program
from tests.scripted_llm import ScriptedLlm, choose
from tests.workers import Worker, eventually

CODE_SCENE = "{name: fixes, kind: code, reports: true, patterns: ['^fix the typo']}"
HOOK_SCENE = "{{name: hooked, deliver: http, url: '{url}', patterns: ['^call the hook']}}"
SURE = ["how much is air freight from Hong Kong to Los Angeles", "give me a price for a shipment to Antwerp"]
COMPOSITE = "Quote two pallets by sea to Santos. Then draft an email to the customer about the delay."
UNSURE = "purple elephants dance quietly"
AMBIGUOUS = "air cargo from Porto to Frankfurt"
FOR_THE_LLM = "our money is missing"
DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "shunter.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
# A healthy fleet that keeps up may show nothing but zeros on the lines with these legends.
MAY_BE_ZERO = {
    "oldest",
    "backlog",
    "running",
    "overdue",
    "outdated",
    "Redis errors",
    "{{queue}} waiting",
    "{{queue}} oldest",
    "waiters",
    "restarts",
    "{{cause}} {{catalog}}",
    "unreadable language {{catalog}}",
}


def llm_script(call):
    if call.request.endswith("garbled") or call.request == AMBIGUOUS:
        return "not JSON"
    return choose(None if call.request.endswith("unowned") else "payment_follow_up")


def fix(job):
    job.spend(calls=1, tokens=100)
    if job.decision.topology.name == "FASTPATH":
        raise Escalate("it is in two files")


class Fleet:
    def __init__(self, stack, catalog):
        url = stack.enter_context(PrivateRedis()).url
        settings = Settings(redis_url=url)
        self.redis = stack.enter_context(connect(settings))
        self.client = stack.enter_context(Client(url))
        BundleRegistry(self.redis, Keys("shunter")).publish(compile_catalog(catalog, settings))
        llm = stack.enter_context(ScriptedLlm(llm_script))
        env = {"SHUNTER_REDIS_URL": url, "SHUNTER_WEBHOOK_SECRET": SECRET, **llm.env}
        self.workers = [stack.enter_context(Worker(**env)) for _ in range(2)]
        port, command = free_port(), (sys.executable, "-m", "shunter", "http")
        env = {"SHUNTER_REDIS_URL": url, "SHUNTER_HTTP_PORT": port, "SHUNTER_MAX_BACKLOG": 1}
        self.gateway = stack.enter_context(Worker(command=command, **env))
        self.gateway.port = port
        agent = Agent("agents.fixes", fix, settings=settings)
        thread = Thread(target=agent.run)
        thread.start()
        stack.callback(thread.join)
        stack.callback(agent.stop)
        for server in (*self.workers, self.gateway):
            server.ready()
        self.audit = Audit(self.redis, settings)
        learned = Round(time=time.time(), outcome="unchanged", summary="Learned nothing new.", labels=3, llm_share=0.2)
        status = LearningStatus(outcomes={"unchanged": 1}, rounds=(learned,))
        LearningStore(self.redis, Keys("shunter")).write(LearningRecord(status=status))
        self.decided = 0
        self._rounds = count()

    def load(self):
        """One round of every kind of request. The sure ones are enough for a worker to report drift."""
        unsure = f"{UNSURE} {next(self._rounds)}"
        self.redis.xadd("shunter:requests", {"txet": "a misspelt field"})
        texts = [*SURE * 100, COMPOSITE, FOR_THE_LLM, unsure, unsure, f"{unsure} unowned", f"{unsure} garbled"]
        texts.insert(1, "call the hook")
        ids = self.client.submit_many([*texts, Request("", "fix the typo", topology="FASTPATH")])
        for request_id in ids:
            self.client.wait(request_id)
        asked = self._post("answers", {"text": AMBIGUOUS, "conversation": unsure})
        assert "Do you mean" in asked.text
        self.decided += len(ids) + 1
        past_the_limit = [{"text": text} for text in SURE]
        self._post("requests", past_the_limit)
        records = map(AuditRecord.of, islice(self.audit.unlabelled(), 20))
        self.audit.save([answered(record, record.scenes) for record in records])
        eventually(lambda: all(worker.metric("shunter_audit_labels") for worker in self.workers))
        self.client.submit(texts[0], id=ids[0])
        assert self.client.wait_plan(ids[-1], timeout=60).status == "done"

    def _post(self, path, body):
        return httpx.post(f"http://127.0.0.1:{self.gateway.port}/v1/{path}", json=body, timeout=60, trust_env=False)


class Prometheus:
    """Runs deploy/'s configuration, but faster, and with the servers' addresses in place of Compose's DNS."""

    def __init__(self, stack, folder, servers):
        shutil.copytree(DEPLOY / "prometheus", folder, dirs_exist_ok=True)
        config = yaml.safe_load((folder / "prometheus.yml").read_text())
        config["global"] = dict.fromkeys(config["global"], "1s")
        [job] = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{server.port}" for server in servers]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
        server = stack.enter_context(subprocess.Popen([program("prometheus"), *flags], cwd=folder))
        stack.callback(server.kill)
        self._http = stack.enter_context(httpx.Client(base_url=f"http://{address}", timeout=30, trust_env=False))
        eventually(self._scrapes_all)

    def ask(self, path, **parameters):
        reply = self._http.get(f"/api/v1/{path}", params=parameters)
        assert reply.is_success, (parameters, reply.text)
        return reply.json()["data"]

    def now(self, query):
        return [(series["metric"], float(series["value"][1])) for series in self.ask("query", query=query)["result"]]

    def draw(self, target):
        """A panel's query as Grafana would send it: the last value of each line, by its legend."""
        query = target["expr"].replace("$job", "shunter").replace("$__rate_interval", "1m")
        end = time.time()
        lines = self.ask("query_range", query=query, start=end - 10, end=end, step=1)["result"]
        legend = target["legendFormat"].replace("{{", "{").replace("}}", "}")
        return {legend.format_map({"catalog": ""} | line["metric"]): float(line["values"][-1][1]) for line in lines}

    def _scrapes_all(self):
        with suppress(httpx.TransportError):
            return self._http.get("/-/ready").is_success and self.now("sum(up)") == [({}, 3)]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = shutil.copytree(sample_folder("logistics"), tmp_path_factory.mktemp("catalog"), dirs_exist_ok=True)
    (folder / "scenes" / "fixes.yaml").write_text(CODE_SCENE)
    with (folder / "catalog.yaml").open("a") as config:
        config.write("clarify: {seconds: 3600}\n")
    with ExitStack() as stack:
        (folder / "scenes" / "hooked.yaml").write_text(HOOK_SCENE.format(url=stack.enter_context(Endpoint()).url))
        fleet = Fleet(stack, load_catalog(folder))
        fleet.load()
        yield fleet


@pytest.fixture(scope="module")
def prometheus(fleet, tmp_path_factory):
    with ExitStack() as stack:
        yield Prometheus(stack, tmp_path_factory.mktemp("prometheus"), [*fleet.workers, fleet.gateway])


@pytest.fixture(scope="module")
def families(fleet):
    pages = (worker.get("/metrics")[1] for worker in fleet.workers)
    return [each for page in pages for each in text_string_to_metric_families(page) if each.name.startswith("shunter")]


def blank_lines(prometheus):
    blank = []
    for panel in PANELS:
        for target in panel["targets"]:
            legend, values = target["legendFormat"], prometheus.draw(target).values()
            if not any(math.isfinite(value) and (value or legend in MAY_BE_ZERO) for value in values):
                blank.append((panel["title"], legend))
    return blank


def drawn(prometheus, title):
    [panel] = [panel for panel in PANELS if panel["title"] == title]
    return {legend: value for target in panel["targets"] for legend, value in prometheus.draw(target).items()}


def test_every_dashboard_query_returns_data_under_load(fleet, prometheus):
    give_up = time.monotonic() + 60
    fleet.redis.lpush("agents.fixes:failed", "a message")
    while blank := blank_lines(prometheus):
        assert time.monotonic() < give_up, blank
        fleet.load()
    fleet.redis.delete("agents.fixes:failed")
    shares = drawn(prometheus, "Share by layer")
    assert shares.keys() >= {"exact", "fuzzy", "llm", "composite", "fallback"}
    assert sum(shares.values()) == pytest.approx(1)


def test_two_workers_add_up_their_counts_but_not_what_both_read_from_redis(fleet, prometheus):
    depth, dead = fleet.redis.llen("agents.quoting"), fleet.redis.xlen("shunter:dead")
    assert depth > 0 < dead
    eventually(lambda: prometheus.now("sum(shunter_decisions_total)") == [({}, fleet.decided)])
    eventually(lambda: drawn(prometheus, "Agents' queue depth")["agents.quoting"] == depth)
    eventually(lambda: drawn(prometheus, "Waiting in Redis") == {"backlog": 0, "dead letters": dead})
    assert drawn(prometheus, "Workers")["ready"] == 2


def test_every_series_that_an_alert_watches_exists_and_a_dead_letter_raises_one(fleet, prometheus):
    selectors = set(re.findall(r"shunter_\w+(?:\{.*?\})?", (DEPLOY / "prometheus" / "alerts.yml").read_text()))
    assert [selector for selector in selectors if not prometheus.now(f"last_over_time({selector}[1m])")] == []
    fleet.redis.xadd("shunter:requests", {"txet": "a misspelt field"})
    [(labels, _)] = eventually(lambda: prometheus.now('ALERTS{alertstate="firing"}'))
    assert (labels["alertname"], labels["cause"]) == ("ShunterDeadLetters", "invalid")


def test_the_docs_name_exactly_the_exported_metrics_with_their_types_and_labels(families):
    exported = {}
    for family in families:
        name = family.name + "_total" * (family.type == "counter")
        labels = exported.setdefault((name, family.type), set())
        labels.update(label for sample in family.samples for label in sample.labels if label != "le")
    of_workers, _ = (ROOT / "docs" / "reference" / "metrics.md").read_text().split("## The gateway")
    rows = re.findall(r"^\| `(shunter_\w+)` \| (\w+) \|(.*?)\|", of_workers, re.M)
    assert {(name, kind): set(re.findall(r"\w+", labels)) for name, kind, labels in rows} == exported


def test_this_load_brings_out_every_metric_in_the_code(families):
    source = "".join(path.read_text() for path in (ROOT / "worker" / "shunter" / "serving").glob("*.py"))
    assert set(re.findall(r'"(shunter_\w+)"', source)) == {family.name for family in families}


def test_a_worker_answers_the_paths_that_probes_ask(fleet):
    files = (DEPLOY / "compose.yaml", DEPLOY / "kubernetes" / "workers.yaml")
    paths = {path for file in files for path in re.findall(r"(?:path: |127.0.0.1:9464)(/\w+)", file.read_text())}
    assert {path: fleet.workers[0].get(path)[0] for path in paths} == {"/healthz": 200, "/readyz": 200}


def test_a_gateway_answers_the_paths_that_probes_ask(fleet):
    files = (DEPLOY / "compose.yaml", DEPLOY / "kubernetes" / "gateway.yaml")
    paths = {path for file in files for path in re.findall(r"(?:path: |127.0.0.1:8080)(/\w+)", file.read_text())}
    assert {path: fleet.gateway.get(path)[0] for path in paths} == {"/healthz": 200, "/readyz": 200}
