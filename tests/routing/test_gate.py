from dataclasses import replace

import pytest

from shunter.errors import LlmFailure
from shunter.messages import Analysis, Candidate, from_json, to_json
from shunter.routing.gate import Correction, Gate, LlmTrial
from shunter.verdicts import Hit, Match, Opinion, Owner, Reading, Verdict

FIXED = Gate("fixed", 0.03, cutoff=0.55, margin=0.1)
ESTIMATED = Gate("estimated", 0.03, cutoff=0.8, agreement=0.9)
CERTIFIED = Gate("certified", 0.03, cutoff=0.8, fallback_rate=0.3)


def reading(*scores, confidence=None, owner=None, score=0.7):
    candidates = tuple(Candidate(scene, value) for scene, value in zip("abc", scores, strict=False))
    return Reading("text", False, None, Match(candidates, confidence), Analysis(), Owner(owner, score))


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ((0.7, 0.5), Verdict("fuzzy", "a")),
        ((0.55,), Verdict("fuzzy", "a")),
        ((0.54, 0.1), Verdict("fallback", reason="low_confidence")),
        ((0.9, 0.85), Verdict("fallback", reason="ambiguous")),
        ((), Verdict("fallback", reason="low_confidence")),
    ],
)
def test_a_fixed_gate_wants_a_threshold_and_a_margin_and_states_no_probability(scores, verdict):
    assert FIXED.judge(reading(*scores, owner="a")) == verdict


def test_an_exact_hit_passes_any_gate_and_names_its_rule():
    hit = replace(reading(), hit=Hit("b", "keyword 'C++'"))
    assert CERTIFIED.judge(hit) == Verdict("exact", "b", detail="keyword 'C++'")


def test_a_calibrated_gate_cuts_on_the_probability_and_says_why_it_doubts():
    assert CERTIFIED.judge(reading(0.9, 0.05, confidence=0.8)) == Verdict("fuzzy", "a", 0.8)
    assert CERTIFIED.judge(reading(0.5, 0.45, confidence=0.5)).reason == "ambiguous"
    assert CERTIFIED.judge(reading(0.2, 0.15, confidence=0.1)).reason == "low_confidence"


def test_a_correction_changes_the_stated_confidence_and_not_the_route():
    gate = replace(CERTIFIED, correction=Correction(slope=0.5, shift=0))
    assert gate.judge(reading(0.9, confidence=0.9)) == Verdict("fuzzy", "a", 0.75)
    assert [gate.correction(edge) for edge in (0, 1)] == [0, 1]


def test_without_traffic_keywords_decide_only_a_near_miss_that_they_agree_on():
    assert ESTIMATED.judge(reading(0.8, confidence=0.79, owner="a")) == Verdict("keyword", "a")
    assert ESTIMATED.judge(reading(0.8, 0.1, confidence=0.79, owner="b")).layer == "fallback"
    assert ESTIMATED.judge(reading(0.8, confidence=0.2, owner="a")).layer == "fallback"


def test_with_traffic_keywords_decide_only_from_the_score_that_it_chose():
    gate = replace(CERTIFIED, keyword_score=0.7)
    assert gate.judge(reading(0.3, confidence=0.2, owner="b", score=0.7)) == Verdict("keyword", "b")
    assert gate.judge(reading(0.8, confidence=0.79, owner="a", score=0.6)).layer == "fallback"
    assert CERTIFIED.judge(reading(0.8, confidence=0.79, owner="a", score=2)).layer == "fallback"


def test_the_llm_may_choose_only_a_candidate_and_its_none_is_final():
    unsure = reading(0.4, 0.3, owner="a")
    assert FIXED.judge_opinion(unsure, Opinion("b", Analysis())) == Verdict("llm", "b")
    assert FIXED.judge_opinion(unsure, Opinion("admin", Analysis())).layer == "fallback"
    assert FIXED.judge_opinion(unsure, Opinion(None, Analysis())).reason == "llm_none"
    assert FIXED.judge_opinion(unsure, Opinion(None, Analysis(), tied=True)).reason == "ambiguous"


@pytest.mark.parametrize(
    ("kind", "reason"), [("timeout", "llm_unavailable"), ("invalid", "llm_invalid"), ("deadline", "deadline")]
)
def test_a_failed_llm_leaves_its_reason_and_cause(kind, reason):
    failure, unsure = LlmFailure(kind, "the cause"), reading(0.4, confidence=0.3, owner="a")
    assert CERTIFIED.judge_failure(unsure, failure) == Verdict("fallback", None, None, reason, f"{kind}: the cause")
    assert FIXED.judge_failure(unsure, failure) == Verdict("keyword", "a", None, reason, f"{kind}: the cause")
    assert FIXED.judge_failure(reading(0.4, owner="b"), failure).layer == "fallback"


def test_an_llm_is_not_asked_when_banned_or_below_its_floor_or_with_nothing_to_choose():
    unsure = reading(0.4, confidence=0.3)
    assert ESTIMATED.asks_llm(unsure)
    assert not ESTIMATED.asks_llm(reading())
    assert not replace(CERTIFIED, llm=LlmTrial("m", decides=False)).asks_llm(unsure)
    assert not replace(CERTIFIED, llm=LlmTrial("m", decides=True, floor=0.31)).asks_llm(unsure)


def test_a_certificate_stands_with_its_own_llm_or_none_but_with_no_other():
    gate = replace(CERTIFIED, llm=LlmTrial("m", decides=True, fallback_rate=0.1))
    assert (gate.serving("m").status, gate.serving("m").fallback_rate) == ("certified", 0.1)
    assert (gate.serving(None).status, gate.serving(None).fallback_rate) == ("certified", 0.3)
    for lapsed in (gate.serving("other"), CERTIFIED.serving("m")):
        assert lapsed.status == "estimated"
        assert "shunter calibrate" in lapsed.warning
    assert ESTIMATED.serving("m") == ESTIMATED


def test_a_gate_survives_json():
    gate = replace(CERTIFIED, correction=Correction(1.1, -0.5), llm=LlmTrial("m", True, 0.05, 0.1))
    assert from_json(Gate, to_json(gate)) == gate
