"""`shunter learn --follow`, a round at a time. The texts and labels here are model-written."""

import json
import time
from functools import partial
from types import SimpleNamespace

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.writer import add_rows
from shunter.compile.publishing import publish_catalog
from shunter.learning import follow
from shunter.learning.audit import Audit, answered
from shunter.learning.follow import Follower
from shunter.messages import Candidate, Decision, LlmAnswer
from shunter.transport.audit_labels import AuditRecord
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.learning.test_trial import SLANG


@pytest.fixture
def registry(redis):
    return BundleRegistry(redis, Keys("shunter"))


@pytest.fixture
def first(folder, settings):
    return publish_catalog(folder, settings).version


@pytest.fixture
def audit(redis, settings):
    return Audit(redis, settings)


@pytest.fixture
def run_round(folder, settings, redis, first):
    """Each round is a new follower's, as after a restart."""
    return lambda: Follower(folder, settings, redis, every=60).run_round()


@pytest.fixture
def llm_says(sample, audit, registry, first):
    def record(texts, scene, confidence=0.9, favourite=None):
        fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": registry.current(), "layer": "llm"}
        fields |= {"llm": LlmAnswer(scene, True, confidence), "candidates": (Candidate(favourite or scene, 0.6),)}
        decisions = [Decision(text=text, scene=scene, **fields) for text in texts]
        sample.record(decisions)
        audit.sample.record(decisions, 0.03)

    return record


@pytest.fixture
def label_audit(audit, registry):
    def label(count, scene):
        fields = {"bundle": registry.current(), "time": time.time(), "max_error": 0.03, "layer": "fuzzy", "score": 0.9}
        records = (AuditRecord(id=f"{scene}{n}", unit=f"{scene}{n}", scenes=("email",), **fields) for n in range(count))
        audit.save(answered(record, [scene]) for record in records)

    return label


def learned(folder):
    return [row.text for row in load_catalog(folder).learned]


def test_sure_verdicts_go_live_and_peoples_bundles_stay_in_the_history(
    run_round, llm_says, folder, registry, first, cli, monkeypatch
):
    monkeypatch.setattr("shunter.transport.bundle_registry.KEPT", 3)
    assert run_round().outcome == "unchanged"
    llm_says([f"something else, number {number}" for number in range(20)], "email", confidence=0.6)
    for text in SLANG[:3]:
        llm_says([text], "finance")
        done = run_round()
        assert (done.outcome, done.verdicts, done.llm_share) == ("published", 1, 1 if text == SLANG[0] else None)
    assert learned(folder) == SLANG[:3]
    assert registry.earlier()[1:] == [first]
    assert run_round().outcome == "unchanged"
    assert json.loads(cli("status", "--json").out)["learning"]["outcomes"] == {"unchanged": 2, "published": 3}
    assert "5 rounds, 3 published, the LLM's share is 100%" in cli("status").out


def test_an_llm_that_contradicts_the_catalogue_teaches_nothing(run_round, llm_says, folder, cli):
    llm_says(SLANG, "finance", favourite="email")
    assert "contradicts the catalogue" in cli("learn", "--catalog", folder).out
    assert (run_round().outcome, learned(folder)) == ("unchanged", [])


def test_a_bundle_waits_for_the_audit_and_is_rolled_back_when_that_turns(
    run_round, llm_says, label_audit, folder, registry, settings
):
    llm_says(SLANG[:2], "finance")
    run_round()
    good = registry.current()
    llm_says(SLANG[2:4], "finance")
    run_round()
    label_audit(5, "email")
    llm_says(SLANG[4:6], "finance")
    assert "waits for the audit" in run_round().summary

    label_audit(20, "finance")
    assert run_round().outcome == "rolled_back"
    assert (registry.current(), learned(folder)) == (good, SLANG[:2])
    llm_says(SLANG[6:], "finance")
    assert (run_round().outcome, learned(folder)) == ("held", SLANG[:2])
    publish_catalog(folder, settings)
    assert run_round().outcome == "published"


def test_an_audit_that_nobody_goes_on_with_holds_nothing_back(run_round, llm_says, label_audit, monkeypatch):
    label_audit(5, "email")
    llm_says(SLANG[:1], "finance")
    assert run_round().outcome == "held"
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr("shunter.learning.auto_publish.time", SimpleNamespace(time=lambda: tomorrow))
    assert run_round().outcome == "published"


def test_a_persons_rollback_is_not_undone(run_round, llm_says, sample, folder, registry, first):
    llm_says(SLANG[:1], "finance")
    run_round()
    registry.rollback()
    assert (run_round().outcome, learned(folder)) == ("rolled_back", [])
    sample.correct(SLANG[1], "finance")
    assert (run_round().outcome, registry.current(), learned(folder)) == ("held", first, [SLANG[1]])


def test_an_edit_goes_live_only_if_it_merely_teaches_and_a_broken_one_fails_a_round(run_round, folder, registry, cli):
    run_round()
    add_rows(folder, [Row(text=SLANG[0], scene="finance")])
    assert run_round().outcome == "published"
    assert SLANG[0] in registry.catalog(registry.current()).by_name["finance"].examples

    scene = folder / "scenes" / "finance.yaml"
    scene.write_text("examples: [")
    assert run_round().outcome == "failed"
    assert "--follow` failed" in cli("status").err
    scene.unlink()
    assert "waits for `shunter publish`" in run_round().summary


def test_a_bundle_from_other_files_is_not_overwritten(run_round, llm_says, folder, settings, registry):
    run_round()
    scene = folder / "scenes" / "finance.yaml"
    older = scene.read_text()
    add_rows(folder, [Row(text=SLANG[0], scene="finance")])
    theirs = publish_catalog(folder, settings).version
    scene.write_text(older)
    assert (run_round().outcome, registry.current()) == ("held", theirs)


def test_the_command_goes_on_while_redis_is_away(cli, folder, monkeypatch, settings):
    pauses = []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(follow, "time", SimpleNamespace(time=time.time, sleep=pause))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    away = f"unix://{folder}/no.sock"
    monkeypatch.setattr("shunter.transport.connection.connect", partial(connect, retries=0))
    done = cli("learn", "--follow", "--every", 7, "--catalog", folder, "--redis-url", away)
    assert (done.code, done.out.count("The round failed"), pauses) == (0, 2, [7, 7])
