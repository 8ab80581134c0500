import random
import time
from collections import Counter

import pytest

from shunter.layers.context.conversation import Turn
from shunter.messages import Budget, Decision, Plan, Step
from shunter.transport import audit_sample
from shunter.transport.audit_sample import AuditSample


def decided(scene, count=1, bundle="v1", **fields):
    fields = {"text": f"about {scene}", "layer": "fuzzy" if scene else "fallback", **fields}
    return [
        Decision(id=str(n), delivery_id="d", queue="q", catalog=bundle, scene=scene, **fields) for n in range(count)
    ]


@pytest.fixture
def sample(redis, settings):
    random.seed(0)
    return lambda **changes: AuditSample(redis, settings.model_copy(update={"audit_size": 400, **changes}))


def test_every_decision_is_equally_likely_whatever_its_worker_day_or_place_in_the_stream(sample, monkeypatch):
    busy, quiet, now = sample(), sample(), time.time()
    for scene in ("early", "late"):
        for _ in range(10):
            busy.record(decided(scene, 200), 0.03)
    quiet.record(decided(None, 1000), 0.03)
    monkeypatch.setattr(time, "time", lambda: now + 24 * 3600)
    quiet.record(decided("next day", 300), 0.03)
    reader = sample(audit_size=5000)
    expected = {"early": 2000, "late": 2000, None: 1000, "next day": 300}
    assert reader.traffic() == pytest.approx(expected, rel=0.2)
    for drawn in (reader.read(), reader.read()[:200]):
        shares = Counter(decision.scenes[0] if decision.scenes else None for decision in drawn)
        for scene, count in expected.items():
            assert shares[scene] / len(drawn) == pytest.approx(count / 5300, abs=0.07)


def test_a_new_bundle_gets_a_sample_of_its_own_and_the_number_of_sets_is_bounded(sample, redis, monkeypatch):
    monkeypatch.setattr(audit_sample, "MAX_SETS", 2)
    writer = sample()
    for bundle, count in (("v1", 10), ("v2", 3000), ("v3", 50)):
        writer.record(decided("email", count, bundle), 0.03)
    assert [(bundle, len(writer.read(bundle))) for bundle in writer.bundles()] == [("v3", 50), ("v2", 400)]
    assert not redis.keys("*v1*")
    assert all(redis.ttl(key) > 0 for key in redis.keys("*"))


def test_long_and_split_requests_are_sampled_too(sample):
    steps = (Step("1", "email", "a", layer="fuzzy", confidence=0.9), Step("2", None, "b"), Step("3", "quoting", "c"))
    text = "start " + "log " * 5000 + "end"
    sample().record(decided(None, layer="composite", text=text, plan=Plan(Budget(), steps)), 0.03)
    [kept] = sample().read()
    assert (kept.scenes, kept.score) == (("email", "quoting"), 0.9)
    assert (kept.text[:5], kept.text[-3:], len(kept.text) < 4100) == ("start", "end", True)


@pytest.mark.parametrize("setting", ["audit_size", "sample_size"])
def test_either_size_at_zero_keeps_no_text(sample, redis, setting):
    sample(**{setting: 0}).record(decided("email"), 0.03)
    assert redis.keys() == []


def test_a_mail_is_kept_as_a_person_would_read_it_with_the_turns_before_it(sample):
    mail = decided("email", text="<html><body><p>any <b>news</b>?</p></body></html>", conversation="c")
    sample().record(mail, 0.03, [[Turn("hello"), Turn("my parcel is late", reply="which one?")]])
    [kept] = sample().read()
    assert kept.text == "any news?"
    assert kept.earlier == (("user", "hello"), ("user", "my parcel is late"), ("agent", "which one?"))


def test_forgetting_removes_only_what_matches(sample):
    sample().record(decided("email", 3), 0.03)
    assert sample().forget(lambda decision: decision.request_id == "1") == 1
    assert {decision.request_id for decision in sample().read()} == {"0", "2"}
