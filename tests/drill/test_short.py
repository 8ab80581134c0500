from tests.drill.run import drill


def test_a_short_drill_loses_and_doubles_nothing():
    outcome = drill(requests=1000, seed=0)
    tally = outcome.tally
    assert (tally.lost, tally.doubled, outcome.crashes) == (0, 0, [])
    assert tally.decided + tally.dead.total() + tally.lost_in_failover == tally.accepted >= 1000
    assert (tally.dead["poison"], tally.bundles) == (1, 2)
    assert tally.dead.keys() == {"poison", "invalid", "undeliverable"}
    assert tally.plans["done"] > 0
    # Each of these is capped, pruned or emptied; all other keys expire.
    kinds = {"requests", "results", "dead", "plans", "bundle", "bundles", "workers", "tasks"}
    assert {key.split(":")[1] for key in outcome.lasting_keys} <= kinds
