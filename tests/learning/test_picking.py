import csv
import json
import time

import numpy as np
import pytest

from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.rows import read_unlabelled
from shunter.catalog.writer import add_rows, set_option
from shunter.labels.store import open_store, store_path
from shunter.learning.forecast import advise
from shunter.learning.learn import learn
from shunter.learning.picking import Picker, _reduce_variance
from shunter.messages import Decision
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample
from tests.learning.live_traffic import TRAFFIC, labelled
from tests.row_files import write_rows

FOLDERS = [row for row in TRAFFIC if "blue folder" in row.text]


@pytest.fixture(scope="module")
def learner(logistics, home):
    return Picker(logistics, Settings())


def test_each_greedy_step_leaves_the_least_variance():
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(12, 5)), random.random(12)
    left = covariance = points @ points.T
    for row in _reduce_variance(covariance, weights, 4):
        after = [left - np.outer(left[at], left[at]) / (left[at, at] + 0.1) for at in range(12)]
        assert row == np.argmin([one.diagonal() @ weights for one in after])
        left = after[row]


def test_a_common_unfamiliar_kind_of_request_is_picked_first_and_not_again_once_labelled(learner):
    [first] = learner.pick(TRAFFIC, [], 1)
    assert TRAFFIC[first] in FOLDERS
    assert not {TRAFFIC[at] for at in learner.pick(TRAFFIC, FOLDERS[:3], 4)} & set(FOLDERS)


def test_repeats_examples_and_unreadable_rows_are_not_picked(learner, logistics):
    texts = ["eta QR21", "ETA qr21!", logistics.by_name["email"].examples[0], " ", "🦖", "rate my haircut"]
    assert sorted(learner.pick([Row(text=text, scene=None) for text in texts], [], 10)) == [0, 5]


def test_suggestions_follow_the_labels(learner):
    asked = [Row(text="blue folder for may please", scene=None)]
    assert learner.suggest(asked, FOLDERS, 1) == [["finance"]]


def test_the_gate_is_set_for_the_picks_too_and_not_only_for_the_easy_requests_that_they_leave(folder):
    set_option(folder, "max_error", 0.1)
    easy = [Row(text=f"has flight LH{number} landed", scene=None) for number in range(50)]
    learned = learn(folder, labelled(TRAFFIC, "picked"), Settings(), easy)
    saved = json.loads(learned.calibration)
    low, high = learned.expected.error_interval
    assert low < learned.expected.error < high
    assert learned.expected.coverage > learned.after.coverage
    assert 0.1 < saved["gate"]["fallback_rate"] < 45 / 95
    assert min(saved["traffic_confidences"]) < 0.5


def test_advice_changes_gradually_and_ends():
    assert (
        advise(200, 0.6).text
        == advise(201, 0.61).text
        == "200 more labels would typically add about 8 points of coverage."
    )
    assert not advise(2000, 0.8).worth_it


@pytest.fixture
def picked(cli, folder, tmp_path):
    """A filled-in sheet of picks, and the label of every request that they were picked from."""
    labels = {row.text: row.scene or "none" for row in TRAFFIC} | {"=2 skids to Lima": "quoting"}
    labels |= {f"{text} {more}": scene for text, scene in labels.items() for more in ("thanks", "asap")}
    write_rows(tmp_path / "pool.jsonl", [Row(text=text, scene=None) for text in labels])
    sheet = tmp_path / "picked.csv"
    assert cli("review", tmp_path / "pool.jsonl", "--catalog", folder, "--pick", 46, "--export", sheet).code == 0
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"scene": labels[row["text"].removeprefix("'")]} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return sheet, labels


def test_a_gate_from_picked_rows_outlasts_an_edit_and_the_traffic_that_they_came_from(cli, folder, picked):
    set_option(folder, "max_error", 0.1)
    cli("learn", picked[0], "--catalog", folder)
    cutoff = load_router(folder).gate.cutoff
    store_path(folder, Settings()).unlink()
    add_rows(folder, [Row(text="mail the agent", scene="email")])
    assert load_router(folder).gate.cutoff == cutoff

    assert "estimated on this traffic" in cli("calibrate", "--catalog", folder).out
    renewed = load_router(folder).gate
    assert (renewed.cutoff, renewed.warning) == (pytest.approx(cutoff, abs=0.03), None)
    cli("calibrate", "--catalog", folder, "--max-error", "0.02")
    tightened = load_router(folder).gate
    assert (tightened.max_error, tightened.warning, tightened.cutoff > cutoff) == (0.02, None, True)


def test_a_picked_sheet_goes_through_a_spreadsheet_to_learn(cli, folder, picked):
    sheet, labels = picked
    done = cli("review", "--catalog", folder, "--apply", sheet)

    assert "On the traffic that they were picked from, expect" in done.out
    learned = load_catalog(folder).learned
    assert (len(learned), {row.source for row in learned}) == (46, {"picked"})
    assert {row.text for row in learned} <= labels.keys()


def test_a_later_pick_does_not_put_off_the_expiry_of_an_earlier_one(cli, folder, settings, tmp_path, monkeypatch):
    now = time.time()
    for name, age in (("first", settings.sample_ttl - 600), ("second", 0)):
        (tmp_path / "pool.txt").write_text(f"my {name} crate is lost")
        monkeypatch.setattr(time, "time", lambda age=age: now - age)
        cli("review", tmp_path / "pool.txt", "--catalog", folder, "--export", tmp_path / f"{name}.csv")
    assert len(open_store(folder, settings).all()) == 2
    monkeypatch.setattr(time, "time", lambda: now + 1200)
    assert [label.text for label in open_store(folder, settings).all()] == ["my second crate is lost"]
    assert b"first crate" not in store_path(folder, settings).read_bytes()


def test_the_first_request_of_a_chat_is_picked_although_a_greeting_came_before_it(cli, folder, tmp_path):
    chats = [
        ["Hi, how are you?", "is my crate insured", "yes"],
        ["/start", "Good morning!", "who pays the duty", "two"],
    ]
    rows = [Row(text=text, scene=None, conversation=str(number)) for number, chat in enumerate(chats) for text in chat]
    write_rows(tmp_path / "chats.jsonl", rows)
    cli("review", tmp_path / "chats.jsonl", "--catalog", folder, "--export", tmp_path / "a.jsonl")
    assert {row.text for row in read_unlabelled(tmp_path / "a.jsonl")} == {text for chat in chats for text in chat[:-1]}


def test_picking_from_an_empty_sample_says_that_it_is_empty(cli, folder, redis, tmp_path):
    done = cli("review", "--catalog", folder, "--pick", 5, "--export", tmp_path / "a.csv")
    assert "the workers have sampled no request" in done.out


def test_a_sheet_of_picks_can_make_a_scene(cli, folder, tmp_path):
    (sheet := tmp_path / "picked.csv").write_text("source,suggested,scene,text\npicked,email,Customs,clear my crate\n")
    done = cli("review", "--catalog", folder, "--apply", sheet, "--new-scene", "customs")
    assert "New scene Customs, with 1 example" in done.out
    assert load_catalog(folder).by_name["Customs"].examples == ("clear my crate",)


def test_an_audit_sheet_given_to_review_does_not_become_examples(cli, folder, tmp_path):
    before, sheet = load_catalog(folder), tmp_path / "audit.csv"
    sheet.write_text("id,source,scene,text\nv1-0123456789ab,audit,quoting,rates for Ann Lee\n")
    done = cli("review", "--catalog", folder, "--apply", sheet)
    assert (done.code, "shunter audit --apply" in done.err, load_catalog(folder)) == (2, True, before)


def test_a_picked_csv_sheet_keeps_meta(cli, folder, tmp_path):
    write_rows(tmp_path / "traffic.jsonl", [Row(text="is my crate insured", scene=None, meta={"tier": "gold"})])
    cli("review", tmp_path / "traffic.jsonl", "--catalog", folder, "--export", tmp_path / "a.csv")
    assert [row.meta for row in read_unlabelled(tmp_path / "a.csv")] == [{"tier": "gold"}]


def test_without_a_file_it_picks_from_all_live_decisions_sure_ones_too(cli, folder, redis, settings, tmp_path):
    fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": "v", "scene": "finance", "layer": "fuzzy"}
    AuditSample(redis, settings).record([Decision(text=row.text, confidence=0.99, **fields) for row in TRAFFIC], 0.03)
    assert cli("review", "--catalog", folder, "--pick", 5, "--export", tmp_path / "live.xlsx").code == 0
    picked = {row.text for row in read_unlabelled(tmp_path / "live.xlsx")}
    assert len(picked) == 5
    assert picked <= {row.text for row in TRAFFIC}
