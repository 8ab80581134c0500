from tests.drill.run import drill


def test_a_short_drill_loses_and_doubles_nothing():
    outcome = drill(requests=1000, seed=0)
    tally = outcome.tally
    assert (tally.lost, tally.doubled, tally.wrongly_dead, outcome.crashes) == (0, 0, 0, [])
    assert tally.decided + tally.dead.total() + tally.lost_in_failover == tally.accepted >= 1000
    assert (tally.dead["poison"], tally.bundles) == (1, 2)
    assert tally.dead.keys() == {"poison", "invalid", "undeliverable"}
    assert tally.plans["done"] > 0
    # Each of these is capped, pruned or emptied; all other keys expire.
    kinds = {"requests", "results", "dead", "plans", "bundle", "workers", "tasks"}
    ours = [key for key in outcome.lasting_keys if not key.startswith(("drill:", "_kombu.binding"))]
    assert {key.removeprefix("shunter:").partition(":")[0] for key in ours} <= kinds
