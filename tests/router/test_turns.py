import random
from dataclasses import replace

from shunter.layers.context.conversation import Belief, Conversation, Turn
from shunter.messages import Request, to_json
from shunter.router import Router

TEXTS = ["hi", "yes", "quote sea freight to Oslo", "has the plane landed", "123456", "chase ACME for invoice 88"]


def decide_one(router, text, conversation):
    states = router.turns.read([Request("1", text, conversation="c")])
    return router.turns.decide(states, {"c": conversation}, None, 0)[0]


def test_a_batch_of_interleaved_conversations_is_decided_as_one_by_one(bundle):
    draw = random.Random(1)
    requests = [Request(str(n), draw.choice(TEXTS), conversation=draw.choice([None, *"abcd"])) for n in range(60)]
    replies = [draw.choice([None, "Which flight?"]) for _ in requests]
    single, one_by_one = Router(bundle), []
    for request, reply in zip(requests, replies, strict=True):
        one_by_one += single.decide([request])
        if reply and request.conversation:
            single.reply(request.conversation, reply)
    together = Router(bundle).decide(requests, replies=replies)
    assert [replace(one, elapsed_ms=0) for one in together] == [replace(one, elapsed_ms=0) for one in one_by_one]
    assert "context" in {decision.layer for decision in together}


def test_what_is_remembered_stays_small_however_long_the_conversation(router):
    conversation = Conversation()
    for text in [text + " and so on" * 300 for text in TEXTS * 3]:
        conversation = decide_one(router, text, conversation).conversation.with_reply("x" * 100_000)
    assert len(to_json(conversation)) < 7000


def test_a_scene_that_left_the_catalogue_is_neither_topic_nor_holder(router):
    gone = Conversation(Belief({"gone": 0.99}, {"gone": 0.99}), (Turn("…", "gone"),), held_by="gone")
    assert decide_one(router, "yes", gone).decision.scene is None
    assert decide_one(router, "has the plane landed", gone).decision.scene == "flight_status"
