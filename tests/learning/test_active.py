import csv
import json

import numpy as np
import pytest

from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.rows import read_unlabelled, write_rows
from shunter.catalog.writer import add_rows, set_option
from shunter.learning.active import ActiveLearner, _reduce_variance
from shunter.learning.labelled import learn_labels
from shunter.learning.picking import forget_picks
from shunter.learning.review_queue import review_path
from shunter.learning.traffic_estimate import advise
from shunter.messages import Decision
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample
from tests.learning.live_traffic import TRAFFIC

FOLDERS = [row for row in TRAFFIC if "blue folder" in row.text]


@pytest.fixture(scope="module")
def learner(logistics, home):
    return ActiveLearner(logistics, Settings())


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


def test_suggestions_and_estimates_follow_the_labels(learner):
    asked = [Row(text="blue folder for may please", scene=None)]
    assert learner.suggest(asked, FOLDERS, 1) == [["finance"]]
    assert learner.estimate(FOLDERS).coverage is None
    estimate = learner.estimate(TRAFFIC)
    assert (estimate.rows, 0 < estimate.coverage <= 1, estimate.advice.worth_it) == (45, True, True)


def test_the_estimate_from_picked_rows_is_close_to_what_learning_them_gives(folder):
    set_option(folder, "max_error", 0.1)
    catalog, picks = load_catalog(folder), [row.model_copy(update={"source": "picked"}) for row in TRAFFIC]
    traffic = [Row(text=f"{row.text} {more}", scene=None) for row in TRAFFIC for more in ("thanks", "asap")]
    learner, learned = ActiveLearner(catalog, Settings()), learn_labels(catalog, picks, Settings(), traffic)
    estimate = learner.estimate(picks, traffic)
    assert estimate.coverage == pytest.approx(learned.after.coverage, abs=0.07)
    assert estimate.forecast.coverage == pytest.approx(learned.after.forecast.coverage, abs=0.07)
    assert estimate.forecast.error == pytest.approx(learned.after.forecast.error, abs=0.03)
    assert estimate.coverage > learner.estimate(picks).coverage


def test_the_gate_is_set_for_the_picks_too_and_not_only_for_the_easy_requests_that_they_leave(folder):
    set_option(folder, "max_error", 0.1)
    catalog, picks = load_catalog(folder), [row.model_copy(update={"source": "picked"}) for row in TRAFFIC]
    easy = [Row(text=f"has flight LH{number} landed", scene=None) for number in range(50)]
    learned = learn_labels(catalog, picks, Settings(), easy)
    saved = json.loads(learned.calibration)
    assert learned.after.forecast.rows == 95
    assert 0.1 < learned.gate.fallback_rate < 45 / 95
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
    review_path(folder, Settings(), ".pool.json").unlink()
    add_rows(folder, [Row(text="mail the agent", scene="email")])
    assert load_router(folder).gate.cutoff == cutoff

    assert "Picked rows are harder" in cli("calibrate", "--catalog", folder).out
    renewed = load_router(folder).gate
    assert (renewed.cutoff, renewed.warning) == (pytest.approx(cutoff, abs=0.03), None)
    cli("calibrate", "--catalog", folder, "--max-error", "0.02")
    tightened = load_router(folder).gate
    assert (tightened.max_error, tightened.warning, tightened.cutoff > cutoff) == (0.02, None, True)


def test_a_picked_sheet_goes_through_a_spreadsheet_to_learn(cli, folder, picked):
    sheet, labels = picked
    done = cli("review", "--catalog", folder, "--apply", sheet)

    assert "On traffic like the 138 requests that they were picked from" in done.out
    learned = load_catalog(folder).learned
    assert (len(learned), {row.source for row in learned}) == (46, {"picked"})
    assert {row.text for row in learned} <= labels.keys()
    assert forget_picks(review_path(folder, Settings(), ".pool.json"), lambda row: "haircut" in row.text) == 3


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


def test_a_new_scene_cannot_come_from_a_picked_sheet(cli, folder, picked):
    done = cli("review", "--catalog", folder, "--apply", picked[0], "--new-scene", "customs")
    assert (done.code, "shunter import" in done.err, load_catalog(folder).learned) == (2, True, ())


def test_an_audit_sheet_given_to_review_does_not_become_examples(cli, folder, tmp_path):
    before, sheet = load_catalog(folder), tmp_path / "audit.csv"
    sheet.write_text("id,source,scene,text\na-1,audit,quoting,rates for Ann Lee\n")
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
