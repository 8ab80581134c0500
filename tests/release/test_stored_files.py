"""Today's code opens the files that each release wrote."""

import hashlib
import json
import shutil
import time

import chromadb
import openpyxl
import pytest
import yaml

from shunter import load_router
from tests.release.snapshot import move_times, restore_snapshot
from tests.release.workshop import WIDE_FIX, field_paths, fill_in_csv, json_lines, read_json

UNDER_REVIEW = {
    "translate this into Welsh": (2, "fallback", ""),
    "=SUM(A1:A9) in my spreadsheet": (1, "fallback", ""),
    "write a poem about fog": (1, "llm", "none"),
    "a cargo trike for moving day": (1, "correction", "rentals"),
}
ANSWERS = {"a cargo trike for moving day": "rentals", "=SUM(A1:A9) in my spreadsheet": "none"}


def examples(path):
    return yaml.safe_load(path.read_text())["examples"]


def waiting_for_review(cli, desk, export):
    done = cli("review", "--catalog", desk, "--export", export)
    assert done.code == 0, done.err
    return {row["text"]: (row["count"], row["source"], row["suggested"]) for row in json_lines(export.read_text())}


def test_the_catalogue_is_read_whole_and_left_unchanged(cli, desk):
    before = {path: path.read_bytes() for path in desk.rglob("*.*")}
    done = cli("check", "--catalog", desk, "--all")
    assert done.code == 0, done.err
    assert "5 scenes, 27 examples, 3 rejects" in done.out
    assert {path: path.read_bytes() for path in before} == before


def test_a_certificate_opens_and_holds_only_while_scoring_is_unchanged(cli, desk, stored, certified):
    done = cli("eval", desk / "traffic.jsonl", "--catalog", desk, "--json")
    figures, released = json.loads(done.out), read_json(stored / "printed/eval.json")
    assert (figures["gate"], figures["max_error"]) == ("certified" if certified else "estimated", 0.05)
    assert (figures["rows"], figures["in_scope"]) == (160, 120)
    assert figures["error_rate"] <= 0.05
    # Another processor can move a row that lies at the cut-off, and an estimated gate is stricter.
    assert figures["coverage"] >= released["coverage"] - (0.03 if certified else 0.5)
    assert figures.keys() >= released.keys()
    assert field_paths(figures["scenes"]) >= field_paths(released["scenes"])


def test_the_catalogue_decides_as_it_did_once_it_is_calibrated_again(cli, desk, stored):
    assert cli("calibrate", "--catalog", desk).code == 0

    def outline(decision):
        steps = [(step["scene"], step["text"], step["after"]) for step in (decision["plan"] or {}).get("steps", [])]
        return [decision[name] for name in ("scene", "queue", "layer", "reason")], steps

    released, router = read_json(stored / "printed/route.jsonl"), load_router(desk)
    for then in released:
        now = router.route(then["text"], repo=then["repo"])
        steps = [(step.scene, step.text, list(step.after)) for step in (now.plan.steps if now.plan else ())]
        assert ([now.scene, now.queue, now.layer, now.reason], steps) == outline(then)
    assert {decision["layer"] for decision in released} == {"exact", "fuzzy", "composite", "fallback"}


def test_learned_rows_still_train_the_fuzzy_layer(desk):
    decision = load_router(desk).route("the mudguard rattles")
    assert decision.candidates[0].scene == "repairs"
    # The release quoted the learned row, which is another user's request.
    assert decision.candidates[0].nearest in examples(desk / "scenes" / "repairs.yaml")


def test_the_fitted_selector_still_chooses(desk, stored):
    topology, released = (
        load_router(desk).route(WIDE_FIX, "shop").topology,
        read_json(stored / "printed/route.jsonl")[-1],
    )
    assert topology.name == "MULTIAGENT"
    assert topology.confidence == pytest.approx(released["topology"]["confidence"], abs=0.15)
    (desk / "selector.json").unlink()
    assert load_router(desk).route(WIDE_FIX, "shop").topology.name != "MULTIAGENT"


def test_the_saved_traffic_renews_a_certificate(cli, desk, stored):
    (desk / "calibration.json").unlink()
    assert cli("calibrate", "--catalog", desk).code == 0
    figures = json.loads(cli("eval", desk / "holdout.jsonl", "--catalog", desk, "--json").out)
    assert (figures["gate"], figures["rows"]) == ("certified", len(read_json(stored / "desk/holdout.jsonl")))


def fill_in_jsonl(path, answers):
    rows = [row | {"scene": answers.get(row["text"], "")} for row in json_lines(path.read_text())]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def fill_in_xlsx(path, answers):
    book = openpyxl.load_workbook(path)
    for *_, scene, text in book.active.iter_rows(min_row=2):
        scene.value = answers.get(text.value)
    book.save(path)


@pytest.mark.parametrize(("kind", "fill_in"), [("csv", fill_in_csv), ("jsonl", fill_in_jsonl), ("xlsx", fill_in_xlsx)])
def test_a_review_that_the_release_exported_can_be_applied(cli, desk, kind, fill_in, stored):
    sheet = desk.parent / f"review.{kind}"
    fill_in(sheet, ANSWERS)
    done = cli("review", "--catalog", desk, "--apply", sheet)
    assert done.code == 0, done.err
    for name, added in [
        ("scenes/rentals.yaml", "a cargo trike for moving day"),
        ("rejects.yaml", "=SUM(A1:A9) in my spreadsheet"),
    ]:
        assert examples(desk / name) == [*examples(stored / "desk" / name), added]


def test_traffic_under_review_still_waits(cli, desk, home, store, tmp_path, stored):
    # The release names the file after the catalogue's path.
    path = home / "review" / f"{hashlib.sha256(bytes(desk.resolve())).hexdigest()[:16]}.json"
    path.parent.mkdir()
    age = time.time() - read_json(stored / "redis.json")["taken"]
    path.write_text(move_times((stored / "under_review.json").read_text(), age))
    assert waiting_for_review(cli, desk, tmp_path / "review.jsonl") == UNDER_REVIEW


def chroma_texts(home):
    with chromadb.PersistentClient(home / "chroma", chromadb.Settings(anonymized_telemetry=False)) as client:
        return {collection.name: set(collection.get()["documents"]) for collection in client.list_collections()}


@pytest.mark.parametrize("version", ["0.1"])
def test_the_home_of_the_release_is_taken_over_with_its_review_and_its_vectors(
    cli, release, released_desk, store, home, tmp_path, monkeypatch, stored
):
    restore_snapshot(store, read_json(stored / "redis.json"))
    release.shunter("review", "--catalog", released_desk, "--export", tmp_path / "then.jsonl")
    assert store.xlen("shunter:sample:1:traffic") == 0
    taken_over = shutil.copytree(release.home, tmp_path / "home", ignore=shutil.ignore_patterns("encoders"))
    (taken_over / "encoders").symlink_to(home / "encoders")
    monkeypatch.setenv("SHUNTER_HOME", str(taken_over))
    vectors = chroma_texts(taken_over)

    waiting = waiting_for_review(cli, released_desk, tmp_path / "now.jsonl")

    assert waiting.keys() == {row["text"] for row in json_lines((tmp_path / "then.jsonl").read_text())}
    assert waiting["the kickstand will not fold"] == (1, "correction", "repairs")
    assert set(waiting) in vectors.values()
    assert chroma_texts(taken_over) == vectors
