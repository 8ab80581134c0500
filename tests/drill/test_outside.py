from tests.drill.outside import drill


def test_a_short_drill_of_agents_outside_redis_loses_nothing_and_repeats_keep_their_id():
    tally = drill(requests=180, seed=0)
    assert tally.passed, tally
    assert min(tally.webhook, tally.amqp, tally.celery, tally.repeats) > 0
