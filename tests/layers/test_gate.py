from dataclasses import replace

import pytest

from shunter.errors import LlmFailure
from shunter.layers.findings import FuzzyMatch, KeywordScore, LlmChoice, Verdict
from shunter.layers.gate import Gate, LlmPolicy, PlattScaling
from shunter.messages import Analysis, Candidate, from_json, to_json

FIXED = Gate("fixed", 0.03, cutoff=0.55, margin=0.1)
ESTIMATED = Gate("estimated", 0.03, cutoff=0.8, agreement=0.9)
CERTIFIED = Gate("certified", 0.03, cutoff=0.8, fallback_rate=0.3)


def match(*scores, confidence=None):
    return FuzzyMatch(tuple(Candidate(scene, value) for scene, value in zip("abc", scores, strict=False)), confidence)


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
    assert FIXED.judge_fuzzy(match(*scores)) == verdict


def test_a_calibrated_gate_cuts_on_the_probability_and_gives_the_reason_for_a_fallback():
    assert CERTIFIED.judge_fuzzy(match(0.9, 0.05, confidence=0.8)) == Verdict("fuzzy", "a", 0.8)
    assert CERTIFIED.judge_fuzzy(match(0.5, 0.45, confidence=0.5)).reason == "ambiguous"
    assert CERTIFIED.judge_fuzzy(match(0.2, 0.15, confidence=0.1)).reason == "low_confidence"


def test_a_correction_changes_the_stated_confidence_and_not_the_route():
    gate = replace(CERTIFIED, correction=PlattScaling(slope=0.5, shift=0))
    assert gate.judge_fuzzy(match(0.9, confidence=0.9)) == Verdict("fuzzy", "a", 0.75)
    assert [gate.correction(edge) for edge in (0, 1)] == [0, 1]


def test_without_traffic_keywords_decide_only_a_near_miss_that_they_agree_on():
    assert ESTIMATED.trusts_keywords(match(0.8, confidence=0.79), KeywordScore("a", 0.7))
    assert not ESTIMATED.trusts_keywords(match(0.8, 0.1, confidence=0.79), KeywordScore("b", 0.7))
    assert not ESTIMATED.trusts_keywords(match(0.8, confidence=0.2), KeywordScore("a", 0.7))


def test_with_traffic_keywords_decide_only_from_the_score_that_it_chose():
    gate = replace(CERTIFIED, keyword_score=0.7)
    assert gate.trusts_keywords(match(0.3, confidence=0.2), KeywordScore("b", 0.7))
    assert not gate.trusts_keywords(match(0.8, confidence=0.79), KeywordScore("a", 0.6))
    assert not CERTIFIED.trusts_keywords(match(0.8, confidence=0.79), KeywordScore("a", 2))


def test_the_llm_may_choose_only_a_candidate_and_its_none_is_final():
    unsure = match(0.4, 0.3)
    assert FIXED.judge_llm(unsure, LlmChoice("b", Analysis())) == Verdict("llm", "b")
    assert FIXED.judge_llm(unsure, LlmChoice(None, Analysis())).reason == "llm_none"
    assert FIXED.judge_llm(unsure, LlmChoice(None, Analysis(), tied=True)).reason == "ambiguous"


@pytest.mark.parametrize(
    ("kind", "reason"), [("timeout", "llm_unavailable"), ("invalid", "llm_invalid"), ("deadline", "deadline")]
)
def test_a_failed_llm_leaves_its_reason_and_cause(kind, reason):
    failure, unsure = LlmFailure(kind, "the cause"), match(0.4, confidence=0.3)
    assert CERTIFIED.judge_llm_failure(unsure, KeywordScore("a", 0.7), failure) == Verdict(
        "fallback", None, None, reason, f"{kind}: the cause"
    )
    assert FIXED.judge_llm_failure(unsure, KeywordScore("a", 0.7), failure) == Verdict(
        "keyword", "a", None, reason, f"{kind}: the cause"
    )
    assert FIXED.judge_llm_failure(match(0.4), KeywordScore("b", 0.7), failure).layer == "fallback"


def test_an_llm_is_not_asked_when_banned_or_below_its_floor_or_with_nothing_to_choose():
    unsure = match(0.4, confidence=0.3)
    assert ESTIMATED.asks_llm(unsure)
    assert not ESTIMATED.asks_llm(match())
    assert not replace(CERTIFIED, llm=LlmPolicy("m", decides=False)).asks_llm(unsure)
    assert not replace(CERTIFIED, llm=LlmPolicy("m", decides=True, floor=0.31)).asks_llm(unsure)


def test_a_certificate_stands_with_its_own_llm_or_none_but_with_no_other():
    gate = replace(CERTIFIED, llm=LlmPolicy("m", decides=True, fallback_rate=0.1))
    assert (gate.with_llm("m").status, gate.with_llm("m").fallback_rate) == ("certified", 0.1)
    assert (gate.with_llm(None).status, gate.with_llm(None).fallback_rate) == ("certified", 0.3)
    for lapsed in (gate.with_llm("other"), CERTIFIED.with_llm("m")):
        assert lapsed.status == "estimated"
        assert "shunter calibrate" in lapsed.warning
    assert ESTIMATED.with_llm("m") == ESTIMATED


def test_a_gate_survives_json():
    gate = replace(CERTIFIED, correction=PlattScaling(1.1, -0.5), llm=LlmPolicy("m", True, 0.05, 0.1))
    assert from_json(Gate, to_json(gate)) == gate
