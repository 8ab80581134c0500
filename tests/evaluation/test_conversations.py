"""Row files with a `conversation` column. The turns and labels are model-written."""

import json

import numpy as np
import pytest

from shunter import load_router
from shunter.catalog.model import Row
from shunter.evaluation.bounds import interval
from shunter.evaluation.sweep import CUTOFFS, Sweep
from shunter.learning.fixed_sequence import certified_steps


def chats(openings, follow_ups=("yes please", "4471 0093", "thanks")):
    return [
        Row(text=text, scene=opening.scene, conversation=f"c{number}", reply="Shall I go ahead?")
        for number, opening in enumerate(openings)
        for text in (opening.text, *follow_ups)
    ]


def test_eval_reads_interleaved_turns_in_order_as_route_does(shop, traffic, file_of, evaluate, cli):
    rows = chats(traffic[:108:9])
    file = file_of([row for turn in range(4) for row in rows[turn::4]])
    figures = evaluate(file, shop)
    routed = [json.loads(line) for line in cli("route", "--file", file, "--catalog", shop, "--json").out.splitlines()]
    assert (figures["top1"], figures["conversations"], figures["repeats"]) == (1, 12, 0)
    assert figures["layers"]["context"]["rows"] == sum(one["layer"] == "context" for one in routed) == 36
    assert [one["conversation"] for one in routed[:2]] == ["c0", "c1"]


def test_the_interval_counts_a_conversation_once_whatever_its_length_or_id(shop, traffic, file_of, evaluate):
    rows = chats(traffic[:108:9])
    copies = [row.model_copy(update={"conversation": f"copy of {row.conversation}"}) for row in rows]
    assert evaluate(file_of(rows + copies), shop)["error_interval"] == pytest.approx(interval(0, 12))


def test_many_turns_of_a_few_conversations_certify_nothing_and_many_conversations_do(shop, traffic, file_of, cli):
    cli("calibrate", file_of(chats(traffic[:108:18], [f"order {n}" for n in range(100, 130)])), "--catalog", shop)
    assert load_router(shop).gate.status == "estimated"
    cli("calibrate", file_of(chats(traffic, ["yes please"])), "--catalog", shop)
    router = load_router(shop)
    follow_up = [router.route(text, conversation="c") for text in (traffic[0].text, "yes please")][1]
    assert (router.gate.status, follow_up.layer, follow_up.flags) == ("certified", "context", ())


def test_a_certificate_for_single_requests_is_not_claimed_for_conversations(shop, traffic, file_of, cli, evaluate):
    cli("calibrate", file_of(traffic), "--catalog", shop)
    assert evaluate(file_of(traffic), shop)["gate"] == "certified"
    figures = evaluate(file_of(chats(traffic[:3])), shop)
    assert figures["gate"] == "estimated"
    assert figures["coverage"] == 1


def test_a_false_certificate_stays_rare_when_whole_conversations_go_wrong_together():
    draw, false = np.random.default_rng(0), []
    for _ in range(100):
        units = np.repeat(np.arange(150), draw.integers(1, 20, 150))
        results = np.tile(np.where(draw.random(150) < 0.055, -1, 1)[units].astype(np.int8), (len(CUTOFFS), 1))
        false.append([bool(certified_steps(Sweep(results, by).tally(), 0.05)) for by in (units, None)])
    by_conversation, by_turn = np.mean(false, axis=0)
    assert by_conversation <= 0.05 < by_turn
