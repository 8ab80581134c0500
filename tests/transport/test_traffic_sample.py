import time
from dataclasses import replace

import pytest

from shunter.catalog.model import Catalog, Scene
from shunter.errors import BacklogFull, InvalidMessage
from shunter.messages import Decision
from shunter.transport import traffic_sample as module
from shunter.transport.traffic_sample import TrafficSample


def decided(text, layer="fallback", scene=None, reason=None):
    return Decision(id="1", delivery_id="1", text=text, scene=scene, queue="q", layer=layer, reason=reason, catalog="v")


def sample_of(redis, settings, **changes):
    return TrafficSample(redis, settings.model_copy(update=changes))


def contents(sample):
    return [(row.full_text, row.scene, row.source) for row in sample.read()]


def test_only_fallbacks_and_llm_verdicts_are_sampled(redis, settings):
    sample = TrafficSample(redis, settings)
    sample.record(
        [
            decided("sure", "fuzzy", "email"),
            decided("unsure", reason="low_confidence"),
            decided("asked", "llm", "email"),
            decided("refused", reason="llm_none"),
            decided("costly", reason="over_budget"),
            decided("log " * 1000),
        ]
    )
    assert contents(sample) == [("unsure", None, "fallback"), ("asked", "email", "llm"), ("refused", None, "llm")]


def test_a_flood_pushes_out_old_traffic_but_no_correction(redis, settings):
    sample = sample_of(redis, settings, sample_size=2)
    sample.correct("mended", "email")
    sample.record([decided(str(number)) for number in range(50)])
    assert [text for text, *_ in contents(sample)] == ["48", "49", "mended"]


def test_old_traffic_leaves_redis_even_while_new_traffic_comes(redis, settings):
    sample = sample_of(redis, settings, sample_ttl=1)
    for text in ("old", "newer", "new"):
        sample.record([decided(text)])
        time.sleep(0.55 * (text != "new"))
    assert "old" not in [text for text, *_ in contents(sample)]
    assert [0 < redis.pttl(key) <= 1000 for key in redis.scan_iter()] == [True]


def test_a_size_of_zero_stores_no_traffic_but_still_takes_corrections(redis, settings):
    sample = sample_of(redis, settings, sample_size=0)
    sample.record([decided("unsure")])
    assert redis.keys() == []
    sample.correct("not ours", None)
    assert contents(sample) == [("not ours", None, "correction")]


def test_forgetting_spares_what_arrived_since_the_reading(redis, settings):
    sample = TrafficSample(redis, settings)
    sample.correct("first", "email")
    rows = sample.read()
    sample.correct("first", "finance")
    sample.forget(rows)
    assert contents(sample) == [("first", "finance", "correction")]


@pytest.mark.parametrize(("text", "scene"), [(" ", "email"), ("long " * 500, "email"), ("text", "")], ids="abc")
def test_an_unusable_correction_is_refused(redis, settings, text, scene):
    with pytest.raises(InvalidMessage, match="a correction needs"):
        TrafficSample(redis, settings).correct(text, scene)


def test_corrections_past_the_limit_are_refused_and_none_is_dropped(redis, settings, monkeypatch):
    monkeypatch.setattr(module, "MAX_CORRECTIONS", 1)
    sample = TrafficSample(redis, settings)
    sample.correct("first", "email")
    with pytest.raises(BacklogFull, match="shunter learn"):
        sample.correct("second", "email")
    assert contents(sample) == [("first", "email", "correction")]


def test_a_mail_is_sampled_as_it_was_read_and_an_automatic_reply_not_at_all(redis, settings):
    fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": "v", "scene": None, "layer": "fallback"}
    mail = Decision(text="<p>markup</p>" * 500, read="where is it", **fields)
    sample = TrafficSample(redis, settings)
    sample.record([mail, Decision(text="I am away", reason="auto_reply", **fields)])
    assert [request.text for request in sample.read()] == ["where is it"]


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("base64", "Y2FyZCA0MTExIDExMTEgMTExMSAxMTEx"), ("quoted-printable", "card 4111 1111 1=\n111 1111")],
)
def test_a_corrected_mail_is_decoded_and_masked_even_before_anything_is_published(redis, settings, encoding, body):
    sample = TrafficSample(redis, settings)
    sample.correct(f"Subject: Jacket\nMIME-Version: 1.0\nContent-Transfer-Encoding: {encoding}\n\n{body}\n", "email")
    assert contents(sample) == [("Subject: Jacket\n\ncard [card]", "email", "correction")]


def test_an_answer_is_no_verdict_if_meta_may_have_kept_the_right_scene_from_the_llm(redis, settings):
    vip = Scene(name="concierge", when={"tier": "gold"})
    none, pick = decided("book a table", reason="llm_none"), decided("book a table", "llm", "email")
    second_best = replace(pick, rule=f"concierge has {vip.condition_text()}")
    sample = TrafficSample(redis, settings)
    sample.record([none, second_best, replace(none, meta={"tier": "gold"}), pick], Catalog(scenes=(vip,)))
    assert [label.source for label in sample.read()] == ["fallback", "fallback", "llm", "llm"]
