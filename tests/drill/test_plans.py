from tests.drill.plans import drill


def test_a_short_drill_of_plans_counts_every_token_and_ends_each_plan_once():
    tally = drill(plans=56, seed=0)
    assert tally.passed, tally
    assert (tally.plans, tally.steps) == (56, 136)
