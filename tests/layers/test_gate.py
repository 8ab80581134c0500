import random
from dataclasses import replace

import pytest

from shunter.errors import LlmFailure
from shunter.layers.findings import FuzzyMatch, KeywordScore, LlmChoice, Verdict
from shunter.layers.gate import HELD_BACK, Gate, PlattScaling, shipped_fusion
from shunter.layers.tightening import Tightening, llm_guesses
from shunter.messages import Analysis, Candidate, LlmAnswer, from_json, to_json

FIXED = Gate("fixed", 0.03, cutoff=0.55, margin=0.1)
ESTIMATED = Gate("estimated", 0.03, cutoff=0.8, agreement=0.9)
CERTIFIED = Gate("certified", 0.03, cutoff=0.8, fallback_rate=0.3)
MEASURED = replace(shipped_fusion(), cutoff=0.6, fingerprint="m", fallback_rate=0.1)
STRICT = ESTIMATED.made_strict("unlike_traffic")
TEXT = "a request of the usual length, more or less"
UNDECIDED = Verdict("fallback")


def weighed(gate, ranking, scene, sure=True, text=TEXT):
    return gate.weigh_llm(ranking, LlmChoice(scene, Analysis(), sure=sure), text)


def judged(gate, ranking, scene, **answer):
    return gate.judge_llm(ranking, weighed(gate, ranking, scene, **answer))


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


def test_a_fixed_gate_takes_the_llms_word():
    unsure = match(0.4, 0.3)
    assert judged(FIXED, unsure, "b", sure=False) == Verdict("llm", "b")
    assert judged(FIXED, unsure, None).reason == "llm_none"
    assert FIXED.judge_llm(unsure, LlmAnswer(None), tied=True).reason == "ambiguous"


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


def test_a_pick_is_routed_only_if_the_ranking_and_the_llms_sureness_make_it_likely():
    unsure = match(0.6, 0.01, confidence=0.6)
    routed = judged(ESTIMATED, unsure, "a")
    assert (routed.layer, routed.scene) == ("llm", "a")
    assert routed.confidence > ESTIMATED.llm_cutoff
    for scene, sure in (("a", False), ("b", True), ("not ranked", True)):
        assert judged(ESTIMATED, unsure, scene, sure=sure).reason == "low_confidence"
        assert 0 < weighed(ESTIMATED, unsure, scene, sure).confidence < ESTIMATED.llm_cutoff


def test_a_sure_llm_that_agrees_routes_a_near_miss_of_a_small_catalogue():
    assert judged(replace(ESTIMATED, cutoff=0.78), match(0.08, confidence=0.62), "a", text="money").scene == "a"


def test_agreement_counts_for_more_on_a_long_request_and_disagreement_does_not():
    flat = match(0.4, 0.3, confidence=0.4)
    ticket = "The export stops at the second page. " * 10
    assert judged(STRICT, flat, "a", text="export").scene is None
    assert judged(STRICT, flat, "a", text=ticket).scene == "a"
    assert weighed(STRICT, flat, "b", text=ticket) == weighed(STRICT, flat, "b", text="export")


def test_a_smaller_budget_never_lets_more_of_the_llms_picks_through():
    budgets = (0.001, 0.01, 0.03, 0.05, 0.1, 0.3)
    cutoffs = [replace(STRICT, max_error=budget).llm_cutoff for budget in budgets]
    assert cutoffs == sorted(cutoffs, reverse=True)
    assert cutoffs[0] > 0.99


def test_the_llm_is_the_last_resort_unless_the_gate_is_strict():
    likely, routed = match(0.99, confidence=0.99), Verdict("fuzzy", "a", 0.99)
    assert ESTIMATED.asks_llm(likely, UNDECIDED, TEXT)
    assert not ESTIMATED.asks_llm(likely, routed, TEXT)
    assert not ESTIMATED.asks_llm(match(), UNDECIDED, TEXT)
    assert not ESTIMATED.without_llm().asks_llm(likely, UNDECIDED, TEXT)
    assert STRICT.asks_llm(likely, routed, TEXT)
    assert not STRICT.asks_llm(likely, Verdict("exact", "a"), TEXT)


@pytest.mark.parametrize("untaught", [ESTIMATED, STRICT])
def test_once_enough_is_learned_the_llm_is_asked_only_where_an_answer_could_route(untaught):
    gate = replace(untaught, learned_rows=500)
    asked = []
    for share in (0.001, 0.01, 0.1, 0.3, 0.5, 0.9):
        ranking = match(share, share / 3, confidence=share)
        could_route = any(judged(gate, ranking, scene).scene for scene in ("a", "b", "not ranked"))
        asked.append(gate.asks_llm(ranking, UNDECIDED, TEXT))
        assert asked[-1] == could_route
        assert untaught.asks_llm(ranking, UNDECIDED, TEXT)
    assert (asked[0], asked[-1]) == (False, True)


def test_an_llm_that_labels_bear_out_checks_the_riskiest_routes():
    gate = replace(ESTIMATED, fusion=replace(MEASURED, checks_below=0.95))
    assert gate.asks_llm(match(0.9, confidence=0.9), Verdict("fuzzy", "a", 0.9), TEXT)
    assert not gate.asks_llm(match(0.99, confidence=0.99), Verdict("fuzzy", "a", 0.99), TEXT)
    assert not gate.without_llm().asks_llm(match(0.9, confidence=0.9), Verdict("fuzzy", "a", 0.9), TEXT)


def test_a_strict_gate_holds_back_what_the_usual_one_routes_and_says_so():
    likely = match(0.9, confidence=0.9)
    assert STRICT.judge_fuzzy(likely).detail == STRICT.judge_context(likely).detail == HELD_BACK
    assert STRICT.judge_fuzzy(match(0.3, confidence=0.3)).detail is None
    assert not STRICT.trusts_keywords(match(0.98, confidence=0.98), KeywordScore("a", 0.7))
    assert 0.8 < STRICT.judge_fuzzy(match(0.99, confidence=0.99)).confidence < 0.99
    assert FIXED.made_strict("unlike_traffic") == FIXED


@pytest.mark.parametrize("tightening", [Tightening(least_confidence=0.99), Tightening(least_by_scene={"a": 0.99})])
def test_a_least_confidence_binds_every_layer_that_guesses(tightening):
    gate, likely = tightening.apply(replace(CERTIFIED, keyword_score=0.5)), match(0.9, confidence=0.9)
    verdicts = gate.judge_fuzzy(likely), gate.judge_context(likely), judged(gate, likely, "a")
    assert [verdict.scene for verdict in verdicts] == [None] * 3
    assert not gate.trusts_keywords(likely, KeywordScore("a", 0.7))
    assert (gate.judge_fuzzy(match(0.99, confidence=0.995)).scene, gate.status) == ("a", "estimated")


@pytest.mark.parametrize("scenes", [4, 12, 77])
def test_an_llm_that_guesses_is_told_from_one_that_helps_and_then_counts_for_nothing(scenes):
    draw = random.Random(0)
    assert llm_guesses([draw.random() < 1 / scenes for _ in range(150)], scenes) is True
    assert llm_guesses([draw.random() < 0.5 for _ in range(150)], scenes) is False
    assert llm_guesses([False] * 3, scenes) is None
    gate, likely = Tightening(llm_guesses=True).apply(STRICT), match(0.97, confidence=0.97)
    assert judged(STRICT, likely, "a").scene == "a"
    assert judged(gate, likely, "a").scene is None
    assert not gate.asks_llm(likely, Verdict("fuzzy", "a"), TEXT)


def test_a_certificate_stands_with_its_own_llm_or_none_but_with_no_other():
    gate = replace(CERTIFIED, fusion=MEASURED)
    assert (gate.with_llm("m").status, gate.with_llm("m").fallback_rate) == ("certified", 0.1)
    assert (gate.with_llm(None).status, gate.with_llm(None).fallback_rate) == ("certified", 0.3)
    for lapsed in (gate.with_llm("other"), CERTIFIED.with_llm("m")):
        assert lapsed.status == "estimated"
        assert "shunter calibrate" in lapsed.warning
    assert ESTIMATED.with_llm("m") == ESTIMATED


def test_a_gate_survives_json():
    gate = replace(CERTIFIED, correction=PlattScaling(1.1, -0.5), fusion=MEASURED, least_by_scene={"a": 0.9})
    assert from_json(Gate, to_json(gate)) == gate
