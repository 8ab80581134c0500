"""The texts and labels here are model-written."""

import json

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.evaluation.traffic import TRAFFIC_FILE
from shunter.messages import Decision
from shunter.transport.audit_sample import AuditSample
from tests.row_files import write_rows

# House slang, which nothing in the catalogue explains.
SLANG = [f"{verb} the blue folder {when}" for verb in ("run", "close", "check") for when in ("today", "now", "again")]
UNSEEN = ["please run the blue folder", "close the blue folder tomorrow"]
FLIGHTS = [f"has flight {code} landed in {city}" for code in ("LH 8", "QR 21") for city in ("Lima", "Oslo", "Doha")]


@pytest.fixture
def learn(cli, folder):
    return lambda: cli("learn", "--catalog", folder)


@pytest.fixture
def labelled(folder):
    rows = [Row(text=text, scene="finance") for text in UNSEEN]
    write_rows(folder / TRAFFIC_FILE, [*rows, *(Row(text=text, scene="flight_status") for text in FLIGHTS)])


def poison(see):
    see([text.replace("has flight", lead) for text in FLIGHTS for lead in ("has the flight", "so has flight")], "email")


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_verdicts_and_corrections_are_learned_with_their_source(learn, see, sample, folder, labelled, cli):
    see(SLANG[1:], "finance")
    see(["merely unsure"])
    sample.correct(SLANG[0], "Finance")
    assert "Learned 8 LLM verdicts and 1 correction" in learn().out
    learned = {(row.text, row.scene, row.source) for row in load_catalog(folder).learned}
    assert learned == {(SLANG[0], "finance", "correction"), *((text, "finance", "llm") for text in SLANG[1:])}
    decision = json.loads(cli("route", UNSEEN[0], "--catalog", folder, "--json").out)
    assert decision["candidates"][0]["scene"] == "finance"
    assert [request.text for request in sample.read()] == ["merely unsure"]
    assert "Nothing new" in learn().out


def test_rows_that_make_labelled_traffic_worse_change_nothing(learn, see, sample, folder, labelled):
    poison(see)
    before, sampled = files(folder), sample.read()
    assert "Nothing was learned" in learn().out
    assert (files(folder), sample.read()) == (before, sampled)


def test_a_poor_llm_does_not_hold_corrections_back(learn, see, sample, folder, labelled):
    poison(see)
    for text in SLANG:
        sample.correct(text, "finance")
    assert "Learned 9 corrections" in learn().out
    assert {row.source for row in load_catalog(folder).learned} == {"correction"}


def test_learning_ends_a_certificate_and_keeps_the_llms_weights(learn, see, folder, labelled, cli):
    assert cli("calibrate", folder / TRAFFIC_FILE, "--catalog", folder).code == 0
    saved = json.loads((folder / "calibration.json").read_text())
    saved["gate"]["status"] = "certified"
    saved["gate"]["fusion"] |= {"fingerprint": "weak", "cutoff": 0.99}
    (folder / "calibration.json").write_text(json.dumps(saved))
    see(SLANG, "finance")
    assert "certificate has lapsed" in learn().out
    gate = json.loads((folder / "calibration.json").read_text())["gate"]
    assert (gate["status"], gate["fusion"]["cutoff"]) == ("estimated", 0.99)


def test_without_labelled_traffic_the_examples_judge_what_a_review_left(learn, see, folder, cli):
    see(SLANG, "finance")
    cli("review", "--list", "--catalog", folder)
    assert "cross-validated examples" in learn().out
    assert len(load_catalog(folder).learned) == len(SLANG)
    assert "Nothing waits" in cli("review", "--catalog", folder).out


def test_verdicts_may_not_move_clear_routes_that_have_no_label(learn, see, folder, redis, settings):
    cities = ("Rome", "Cairo", "Delhi", "Quito", "Perth", "Accra")
    fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": "v", "layer": "fuzzy", "scene": "flight_status"}
    routed = [Decision(text=f"has flight LH 8 landed in {city}", **fields) for city in cities]
    AuditSample(redis, settings).record(routed, 0.03)
    see(FLIGHTS, "email")
    assert "clear routes without evidence" in learn().out
    assert load_catalog(folder).learned == ()
