from tests.drill.conversations import drill


def test_a_short_drill_keeps_every_conversation_whole_and_in_order():
    outcome = drill(conversations=100, seed=0, kills=1)
    assert outcome.passed, outcome
    assert outcome.asked_llm > 0
    assert outcome.compared > outcome.turns / 2
