from dataclasses import replace

import pytest

from shunter.catalog.model import FixedGate
from shunter.compile.build import compile_trial
from shunter.errors import InvalidMessage
from shunter.messages import Request
from shunter.router import Router

QUESTION = "has the plane with our cargo landed in Frankfurt yet?"
LOGS = {
    "levels": [
        f"2026-03-01 12:00:{n % 60:02} ERROR billing: invoice {n} overdue, reminder not sent" for n in range(300)
    ],
    "plain": [f"invoice {n} payment reminder queued for customer {n * 7}" for n in range(300)],
    "trace": [f"    at com.acme.billing.Invoice{'X' * (n % 40)}.pay(Invoice.java:{n})" for n in range(300)],
}


def test_a_paraphrase_is_routed_by_the_fuzzy_layer(router):
    decision = router.route(QUESTION)
    assert (decision.layer, decision.scene, decision.queue) == ("fuzzy", "flight_status", "agents.flight_status")
    assert 0.8 < decision.confidence <= 1
    assert (decision.flags, decision.catalog) == ((), router.version)


def test_an_example_is_routed_by_the_exact_layer(router, logistics):
    decision = router.route(logistics.by_name["finance"].examples[0].upper())
    assert (decision.layer, decision.scene, decision.detail) == ("exact", "finance", "example")


def test_a_rejected_match_keeps_its_candidates_scores_and_nearest_examples(logistics, settings):
    strict = logistics.config.model_copy(update={"gate": FixedGate(threshold=0.99)})
    decision = Router(compile_trial(logistics.model_copy(update={"config": strict}), settings)).route(QUESTION)
    assert (decision.layer, decision.scene, decision.queue) == ("fallback", None, "agents.general")
    assert (decision.reason, decision.confidence) == ("low_confidence", None)
    best, second, third = decision.candidates
    assert 0.99 > best.confidence > second.confidence > third.confidence
    assert best.nearest in logistics.by_name["flight_status"].examples


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("question_first", [False, True])
def test_the_question_beside_a_pasted_log_is_routed(router, log, question_first):
    text = "\n".join([QUESTION, *LOGS[log]] if question_first else [*LOGS[log], QUESTION])
    decision = router.route(text)
    assert (decision.scene, decision.flags, decision.text) == ("flight_status", ("truncated",), text)


@pytest.mark.parametrize("text", ["word " * 400, "字" * 400])
def test_a_text_that_the_encoder_cannot_read_whole_is_flagged(router, text):
    assert "truncated" in router.route(text).flags


def test_a_request_is_decided_alike_alone_and_in_a_batch_of_64(bundle):
    subjects = [
        "the price of",
        "an email about",
        "the flight with",
        "the invoice for",
        "a poem on",
        "who paid for",
        "",
        "où est",
    ]
    texts = [f"{subject} {count} pallets{' today' * (count % 3)}" for subject in subjects for count in range(8)]
    alone = Router(bundle)
    for text, together in zip(texts, Router(bundle).route_many(texts), strict=True):
        assert replace(alone.decide([Request(together.id, text)])[0], elapsed_ms=together.elapsed_ms) == together


def test_a_repeated_request_keeps_its_own_id_and_meta(router):
    first, second = router.decide([Request("a", QUESTION, meta={"n": 1}), Request("b", QUESTION, meta={"n": 2})])
    assert (second.id, second.meta, second.scene) == ("b", {"n": 2}, first.scene)


def test_a_blank_text_falls_back_with_no_candidates(router):
    decision = router.route(" \n")
    assert (decision.layer, decision.candidates) == ("fallback", ())


def test_an_unknown_repository_is_refused(router):
    with pytest.raises(InvalidMessage, match="unknown repo 'shop'; known: none"):
        router.route("fix it", repo="shop")
