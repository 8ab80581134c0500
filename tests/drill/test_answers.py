from tests.drill.answers import drill, has_passed, kill_all_three, kill_redis


def test_a_short_drill_ends_every_ask_with_one_whole_answer_or_a_clear_error():
    outcomes = drill([kill_redis, kill_all_three], requests=12)
    assert has_passed(outcomes), outcomes
    assert outcomes["whole"] >= 18
    assert outcomes["restarts"] > 0
