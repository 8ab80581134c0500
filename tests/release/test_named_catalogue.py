"""Today's code carries on with a named catalogue of 0.2: its labels, picks, audit, conversations and outbox."""

import hashlib
import json
import shutil
import time
from types import SimpleNamespace

import pytest
import yaml

from shunter import Client
from tests.deliveries.endpoint import SECRET, Endpoint
from tests.release.released import STORED
from tests.release.snapshot import move_times, restore_snapshot
from tests.release.workshop import LABELS, WEBHOOK, field_paths, fill_in_csv, read_json
from tests.workers import eventually

NAMED = STORED / "0.2" / "named"
NAME = ("--name", "kiosk")
# What a person said on the page, by the kind of answer.
ANSWERS = read_json(NAMED / "answers.json")
AUDIT = read_json(NAMED / "audit.json")


@pytest.fixture
def run(cli):
    def run(*arguments):
        done = cli(*arguments)
        assert done.code == 0, done.err
        return done.out

    return run


@pytest.fixture
def kiosk(run, store, home, tmp_path_factory):
    """The folder, the review files and Redis as 0.2 left them. The folder's path is fixed, so it is embedded once."""
    copy = tmp_path_factory.getbasetemp() / "named"
    for leftover in (copy, home / "review"):
        shutil.rmtree(leftover, ignore_errors=True)
    folder = shutil.copytree(NAMED, copy) / "kiosk"
    snapshot = (NAMED / "redis.json").read_text()
    restore_review_files(folder, home / "review", age=time.time() - json.loads(snapshot)["taken"])
    with Endpoint() as endpoint:
        orders = folder / "scenes/orders.yaml"
        orders.write_text(orders.read_text().replace(WEBHOOK, endpoint.url))
        flags = ("--catalog", folder, *NAME)
        run("publish", *flags)
        # A bundle's version depends on the processor, so today's takes the place of the one that was sampled.
        bundle = json.loads(run("status", "--json"))["catalogs"]["kiosk"]["bundle"]
        restore_snapshot(store, json.loads(snapshot.replace(WEBHOOK, endpoint.url).replace(AUDIT["bundle"], bundle)))
        sheet = copy / "audit.csv"
        sheet.write_bytes(sheet.read_bytes().replace(AUDIT["bundle"].encode(), bundle.encode()))
        yield SimpleNamespace(folder=folder, flags=flags, endpoint=endpoint)


def restore_review_files(folder, review, age):
    """0.2 names these files after the catalogue's path."""
    review.mkdir()
    for path in (NAMED / "review").iterdir():
        target = review / path.name.replace("PATH", hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16])
        if path.suffix == ".json":
            target.write_text(move_times(path.read_text(), age))
        else:
            shutil.copy(path, target)


def learned(folder):
    return {row["text"]: row["scene"] or "none" for row in read_json(folder / "learned.jsonl")}


def test_the_answers_that_wait_on_the_page_are_learned_beside_the_earlier_rows(run, kiosk):
    run("learn", *kiosk.flags)
    waiting = {ANSWERS[kind]["text"]: [*ANSWERS[kind]["scenes"], "none"][0] for kind in ("plain", "edited", "none")}
    rows = learned(kiosk.folder)
    assert rows.items() >= (learned(NAMED / "kiosk") | waiting).items()
    assert rows.keys().isdisjoint(ANSWERS[kind]["text"] for kind in ("several", "skipped"))
    jobs = yaml.safe_load((kiosk.folder / "scenes/jobs.yaml").read_text())
    assert (jobs["description"], jobs["examples"]) == ("Vacancies", ["are you hiring a mechanic"])


def test_a_picked_sheet_is_learned_and_the_gate_is_set_for_the_traffic_that_it_came_from(run, kiosk):
    sheet = kiosk.folder.parent / "picked.csv"
    labels = fill_in_csv(sheet, LABELS)
    run("learn", sheet, *kiosk.flags)
    assert len(labels) == 5
    assert learned(kiosk.folder).items() >= (learned(NAMED / "kiosk") | labels).items()
    traffic = kiosk.folder.parent.parent / "traffic.jsonl"
    traffic.write_text("".join(json.dumps({"text": text, "scene": scene}) + "\n" for text, scene in LABELS.items()))
    figures = json.loads(run("eval", traffic, "--catalog", kiosk.folder, "--json"))
    assert figures["coverage"] > 0.5


def test_the_audit_keeps_its_labels_and_takes_the_sheet_that_was_out(run, kiosk):
    def counts(report):
        live = report["live"]
        return live["labelled"], live["error"]["count"], live["coverage"]["count"]

    report = json.loads(run("audit", *NAME, "--json"))
    assert report["sampled"] >= AUDIT["sampled"] > 0
    assert counts(report) == counts(AUDIT)
    # `least_confidence` has replaced `tightening`, which the release did not document.
    assert field_paths(report) >= field_paths(AUDIT) - {".bundles.tightening", ".live.tightening"}

    sheet = kiosk.folder.parent / "audit.csv"
    assert len(fill_in_csv(sheet, LABELS)) == 3
    run("audit", *NAME, "--apply", sheet)
    # The sheet corrects two answers from the page, where other words had been put in the requests.
    assert counts(json.loads(run("audit", *NAME, "--json")))[:2] == (AUDIT["live"]["labelled"], 0)


def test_forget_finds_a_reject_by_its_origin_and_an_answer_by_its_text(run, kiosk):
    def removed(*selection):
        return json.loads(run("forget", *selection, *kiosk.flags, "--json"))["removed"]

    rejects = kiosk.folder / "rejects.yaml"
    assert "write a poem about fog" in rejects.read_text()
    assert removed("--meta", "customer=7")
    assert not rejects.exists() or "poem" not in rejects.read_text()
    assert removed("--text", ANSWERS["none"]["text"])
    assert not removed("--text", ANSWERS["none"]["text"])


def test_a_new_worker_sends_the_outbox_in_order_and_goes_on_with_the_conversations(kiosk, start_worker):
    start_worker(SHUNTER_WEBHOOK_SECRET=SECRET)
    eventually(lambda: len(kiosk.endpoint.accepted) == 2)
    assert [(one["id"], one["catalog_name"]) for one in kiosk.endpoint.accepted] == [
        ("order-1", "kiosk"),
        ("order-2", "kiosk"),
    ]
    with Client() as client:
        assert client.wait("order-1").scene == "orders"
        scenes = {
            name: client.wait(client.submit("two, please", conversation=name, catalog="kiosk")).scene
            for name in ("topic", "held", "new")
        }
    assert scenes == {"topic": "rentals", "held": "billing", "new": None}
