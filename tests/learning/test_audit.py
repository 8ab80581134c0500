import csv
import json
import random
import time

import openpyxl
import pytest

from shunter.layers.context.conversation import Turn
from shunter.learning.audit import Audit, answered
from shunter.learning.revision import revise
from shunter.messages import Decision
from shunter.review.sheets.reading import for_catalog, read_labels
from shunter.transport.audit_labels import AuditRecord
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys


@pytest.fixture
def audit(redis, settings, bundle):
    random.seed(0)
    BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
    return Audit(redis, settings)


@pytest.fixture
def decide(audit, bundle):
    """Sample decisions that went to `scene`. Each text starts with the right label."""

    def record(count, label, scene, **fields):
        fields = {"catalog": bundle.version, "layer": "fuzzy" if scene else "fallback", "queue": "q", **fields}
        texts = (f"{label} {number}" for number in range(count))
        audit.sample.record([Decision(id=t, delivery_id=t, text=t, scene=scene, **fields) for t in texts], 0.1)

    return record


def label_all(audit):
    answers = {"none": (), "skip": None}
    labels = ((decision, decision.text.split()[0]) for decision in audit.unlabelled())
    audit.save([answered(AuditRecord.of(decision), answers.get(label, [label])) for decision, label in labels])
    return audit.report()


def fill_in(path, answer=lambda text: text.rsplit(" ", 1)[0]):
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for *_, scene, text in book.active.iter_rows(min_row=2):
            scene.value = answer(text.value)
        book.save(path)
    else:
        header, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *([*row[:-2], answer(row[-1]), row[-1]] for row in rows)])


@pytest.mark.parametrize("name", ["audit.xlsx", "audit.csv"])
def test_a_sheet_gives_the_live_error_even_after_the_sample_has_expired(cli, decide, redis, tmp_path, name):
    decide(12, "Email", "email")
    decide(6, "none", "email")
    decide(2, "finance + quoting", "quoting")
    decide(6, "finance", None)
    assert "26 sampled decisions" in cli("audit").out
    assert "Wrote 26 requests" in cli("audit", "--export", tmp_path / name).err
    redis.delete(*redis.keys("shunter:audit:1:sample*"))
    fill_in(tmp_path / name)
    cli("audit", "--apply", tmp_path / name)
    report = json.loads(cli("audit", "--apply", tmp_path / name, "--json").out)
    assert (report["live"]["error"]["rate"], report["live"]["coverage"]["rate"]) == (6 / 20, 14 / 20)
    assert [(one["name"], one["error"]["count"]) for one in report["scenes"]] == [
        ("email", 6),
        ("finance", 0),
        ("quoting", 0),
    ]
    assert "30.0%" in cli("audit").out


def test_a_csv_sheet_can_come_back_as_a_workbook(cli, decide, tmp_path):
    decide(2, "email", "email", catalog="012345678901")
    cli("audit", "--export", tmp_path / "a.csv")
    book = openpyxl.Workbook()
    for row in csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    fill_in(tmp_path / "a.xlsx")
    assert "Stored 2 labels" in cli("audit", "--apply", tmp_path / "a.xlsx").err


def test_a_sheet_trains_on_its_single_requests_as_they_were_typed(cli, audit, bundle, folder, settings, tmp_path):
    labels = {"20 pallets to Lima?": "quoting", "yes": "quoting", "quote it, then mail it": "quoting + email"}
    fields = {"catalog": bundle.version, "layer": "fuzzy", "queue": "q", "scene": "quoting"}
    decisions = [Decision(id=text, delivery_id=text, text=text, conversation=text, **fields) for text in labels]
    audit.sample.record(decisions, 0.1, [(), [Turn("how much to Lima?")], ()])
    cli("audit", "--export", tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    with (tmp_path / "a.csv").open("w", newline="") as file:
        filled = ((row | {"scene": labels[row["text"].lstrip("'")]}).values() for row in rows)
        csv.writer(file).writerows([rows[0], *filled])
    learned = revise(folder, for_catalog(read_labels([tmp_path / "a.csv"]), audit.live_catalog()), settings).added
    assert [(row.text, row.scene) for row in learned] == [("20 pallets to Lima?", "quoting")]


def test_the_sheet_does_not_show_what_the_router_chose(cli, decide, tmp_path):
    decide(3, "none", "quoting", confidence=0.987)
    cli("audit", "--export", tmp_path / "a.jsonl", "--count", 2)
    rows = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [list(row) for row in rows] == [["id", "source", "scene", "text"]] * 2


@pytest.mark.parametrize(("answer", "message"), [("emial", "did you mean 'email'"), ("?", "not an answer")])
def test_a_sheet_with_a_mistake_stores_nothing(cli, audit, decide, tmp_path, answer, message):
    decide(3, "email", "email")
    cli("audit", "--export", tmp_path / "a.csv")
    fill_in(tmp_path / "a.csv", lambda text: answer if text.endswith("2") else "email")
    assert message in cli("audit", "--apply", tmp_path / "a.csv").err
    assert audit.report().status == "unmeasured"


def test_rows_from_elsewhere_cannot_be_audited_and_gaps_are_warned_of(cli, decide, tmp_path):
    (tmp_path / "own.csv").write_text("id,scene\n1,email\n")
    assert "was not exported" in cli("audit", "--apply", tmp_path / "own.csv").err
    decide(3, "email", "email")
    cli("audit", "--export", tmp_path / "a.csv")
    answers = iter(["", "email", ""])
    fill_in(tmp_path / "a.csv", lambda _: next(answers))
    assert "1 row between labelled ones" in cli("audit", "--apply", tmp_path / "a.csv").err


def test_enough_labels_certify_the_bundle_but_skipping_hard_requests_does_not(audit, decide):
    decide(20, "email", "email")
    assert "more labels would certify it" in label_all(audit).verdict
    decide(40, "email", "email")
    assert label_all(audit).status == "certified"
    decide(10, "skip", "email")
    report = label_all(audit)
    assert (report.status, report.live.error.rate, report.live.skipped) == ("undecided", 0, 10)


def test_a_sheet_offers_skipped_requests_again_and_they_count_as_skipped_until_then(cli, audit, decide, tmp_path):
    decide(2, "skip", "email")
    decide(1, "email", "email")
    label_all(audit)
    assert "Wrote 2 requests" in cli("audit", "--export", tmp_path / "a.csv").err
    assert audit.report().live.skipped == 2
    fill_in(tmp_path / "a.csv", lambda _: "email")
    cli("audit", "--apply", tmp_path / "a.csv")
    assert (audit.report().live.labelled, audit.report().live.skipped) == (3, 0)


def test_only_the_live_bundles_labels_decide_its_status_and_weeks_stay_apart(audit, decide, monkeypatch):
    now = time.time()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now - 7 * 24 * 3600)
        decide(60, "email", "email", catalog="earlier")
    decide(10, "none", "email")
    assert next(audit.unlabelled()).text.startswith("none")
    report = label_all(audit)
    assert [one.status for one in report.bundles] == [report.status, "certified"] == ["over_budget", "certified"]
    assert [(week.labelled, week.error.rate) for week in report.weeks] == [(60, 0), (10, 1)]
    assert audit.report("earlier").overall.labelled == 60


def test_a_conversation_counts_once(audit, decide):
    decide(100, "email", "email", conversation="one")
    decide(100, "email", "email", conversation="two")
    assert (len(list(audit.unlabelled())), audit.report().sampled, audit.sample.total()) == (2, 2, 200)
    audit.save([answered(AuditRecord.of(turn), ["email"]) for turn in audit.sample.read()])
    assert (audit.report().live.labelled, audit.report().status) == (2, "undecided")


def test_corrections_do_not_count(audit, decide, sample):
    decide(1, "email", "email")
    sample.correct("email 0", "email")
    assert audit.report().overall.labelled == 0


def test_the_html_report_keeps_names_as_text(cli, audit, decide, tmp_path):
    decide(10, "none", "<script>x</script>")
    label_all(audit)
    cli("audit", "--html", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "Over budget" in page
    assert "&lt;script&gt;x" in page
    assert "<script" not in page
