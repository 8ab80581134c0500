from dataclasses import replace
from itertools import takewhile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.layers.protocol import Layer, RunOptions, run_layers
from shunter.layers.split.clauses import pieces
from shunter.layers.split.layer import MAX_STEPS, SplitLayer
from shunter.messages import Request

EMAIL = """Hi Maria,

I hope you are well. We have a new customer in Lyon. How much is sea freight from Shanghai to Marseille?

Also, could you chase ACME for the overdue invoice 4471? It has been open since March.

Thanks in advance,
Tom Baker
Profit and loss team | Northwind Ltd
Please consider the environment before printing this email."""

LANES = """Dear Ms Silva,

Please quote air freight for these lanes:
- Frankfurt to Dubai, 300 kg
- the morning flight from Incheon to Miami

Kind regards,
Lee"""


def steps_of(router, text):
    decision = router.route(text)
    assert (decision.layer, decision.scene, decision.queue) == ("composite", None, None), decision
    return decision.plan.steps


def layers_before_split(router):
    return list(takewhile(lambda layer: layer.name != "split", router.layers))


def route_whole(router, text):
    return run_layers(layers_before_split(router), [Request("r", text)], RunOptions(router.gate))[0]


def outline(router, text):
    return [(step.scene, *step.after) for step in steps_of(router, text)]


def test_then_orders_two_steps(router):
    first, second = steps_of(router, "quote Hamburg and then email it to the agent")
    assert (first.scene, first.text, first.after) == ("quoting", "quote Hamburg", ())
    assert (second.scene, second.text, second.after) == ("email", "email it to the agent", (first.id,))


def test_requests_without_an_ordering_word_run_in_parallel(router):
    text = (
        "I need a price for two pallets to Santos, chase the customer about invoice 88 and show our revenue for March"
    )
    assert outline(router, text) == [("quoting",), ("payment_follow_up",), ("finance",)]


def test_then_waits_for_everything_before_it(router):
    text = "quote sea freight to Oslo and send a payment reminder to ACME, then draft an email to my boss"
    assert outline(router, text) == [("quoting",), ("payment_follow_up",), ("email", "part-1", "part-2")]


def test_but_first_reverses_the_order(router):
    text = "draft an email to the client, but first quote sea freight to Oslo"
    assert outline(router, text) == [("quoting",), ("email", "part-1")]


@pytest.mark.parametrize(
    "text",
    [
        "Olá, verifique o flight status do TP88 e depois envie um payment reminder à ACME. Obrigado!",
        "سلام، flight status پرواز را بگو و سپس یک payment reminder بفرست",
    ],
)
def test_portuguese_and_persian_connectives_order_steps(router, text):
    assert outline(router, text) == [("flight_status",), ("payment_follow_up", "part-1")]


def test_an_exact_hit_on_one_part_does_not_swallow_the_other(router):
    text = "what is the flight status of LH400 and which customers still owe us money"
    assert route_whole(router, text).exact.scene == "flight_status"
    assert [(step.scene, step.layer) for step in steps_of(router, text)] == [
        ("flight_status", "exact"),
        ("payment_follow_up", "fuzzy"),
    ]


@pytest.mark.parametrize("boundary", [" and also ", ". ", " and ", "\n- "])
def test_a_part_with_no_scene_is_a_step_for_the_fallback_queue(router, boundary):
    matched, unmatched = steps_of(router, f"quote sea freight to Oslo{boundary}give me a good recipe for pancakes")
    assert (matched.scene, unmatched.scene, unmatched.layer) == ("quoting", None, "fallback")
    assert unmatched.text == "give me a good recipe for pancakes"


def test_in_an_email_context_stays_with_its_request_and_the_signature_is_no_step(router):
    quote, chase = steps_of(router, EMAIL)
    assert (quote.scene, chase.scene) == ("quoting", "payment_follow_up")
    assert quote.text == "We have a new customer in Lyon. How much is sea freight from Shanghai to Marseille?"
    assert chase.text == "could you chase ACME for the overdue invoice 4471? It has been open since March."


def test_requests_in_the_middle_of_a_long_email_are_found(router):
    filler = "The weather has been lovely here and the whole office went out to the park for a long lunch. " * 8
    text = f"{filler}\n\nQuote sea freight to Oslo.\n\nSend a payment reminder to ACME.\n\n{filler}{filler}"
    assert outline(router, text) == [("quoting",), ("payment_follow_up",)]


@pytest.mark.parametrize(
    "text",
    [
        "salt and pepper prices",
        "quote sea freight to Oslo and quote air freight to Lima",
        "Quote DDP to Texas. Can you help me with that?",
        "Good morning! The invoice from last month was paid. How much is air freight to Chicago? Thanks!",
        "tell me a joke and then sing me a song",
        LANES,
    ],
)
def test_one_request_or_none_stays_whole(router, text):
    assert router.route(text).plan is None


def test_a_message_with_too_many_requests_stays_whole(router):
    pair = "Quote sea freight to Oslo. Send a payment reminder to ACME. "
    assert len(steps_of(router, pair * (MAX_STEPS // 2))) == MAX_STEPS
    assert router.route(pair * (MAX_STEPS // 2 + 1)).plan is None


def test_single_requests_are_not_routed_in_pieces(router):
    texts = [
        "salt and pepper prices",
        "Hi Ana, has the Doha flight landed? Thanks!",
        "price for nuts and the bolts",
        "for two pallets to Santos, how much is sea freight",
        "We have a new customer in Lyon. How much is sea freight to Marseille?",
        "I need a price for air freight to Lima, how do I get it?",
    ]

    class Never(Layer):
        def run(self, states, options):
            pytest.fail(f"read {states}")

    states = [route_whole(router, text) for text in texts]
    SplitLayer([Never()]).run(states, RunOptions(router.gate))
    assert not any(state.steps for state in states)


def test_a_message_is_split_the_same_alone_and_in_a_batch(router):
    texts = ["has CX880 landed", EMAIL, LANES, "quote sea freight to Oslo, then draft an email to my boss"]
    assert [decision.plan for decision in router.route_many(texts)] == [router.route(text).plan for text in texts]


FRAGMENTS = ["and", "then", ",", ".", "\n", "- ", "1)", "Thanks", "Hi", ":", "quote Oslo", "و", "é", "\u200c", "İ", "¨"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=16).map(" ".join))
def test_any_text_is_cut_into_pieces_made_of_its_own_words(text):
    words = [word for piece in pieces(text) for word in piece.text.split()]
    rest = iter(text.split())
    assert all(any(word in original for original in rest) for word in words)


@pytest.mark.parametrize(("uncertainty", "splits"), [(1, False), (10, True)])
def test_a_clause_with_no_scene_is_a_detail_unless_it_makes_the_whole_less_sure(router, uncertainty, splits):
    text = "has the morning plane from Doha landed and which terminal is closest"
    first = route_whole(router, text.partition(" and ")[0])
    match = replace(first.fuzzy, confidence=1 - uncertainty * (1 - first.fuzzy.confidence))
    whole = replace(
        first, request=Request("r", text), message=None, fuzzy=match, verdict=router.gate.judge_fuzzy(match)
    )
    SplitLayer(layers_before_split(router)).run([whole], RunOptions(router.gate))
    assert bool(whole.steps) == splits
