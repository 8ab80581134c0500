"""Send mixed requests through three workers while everything around them fails, and count what became of each."""

import argparse
import sys

from tests.drill.run import drill


def listed(counts):
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())


parser = argparse.ArgumentParser(prog="python -m tests.drill", description=__doc__)
parser.add_argument("--requests", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

outcome = drill(arguments.requests, arguments.seed, say=lambda line: print(line, file=sys.stderr))
tally = outcome.tally
print(*outcome.crashes, sep="\n", file=sys.stderr)
print(f"accepted  {tally.accepted:,}")
print(f"decided   {tally.decided:,}")
print(f"dead      {tally.dead.total():,} ({listed(tally.dead)}), {tally.wrongly_dead} of them wrongly")
print(f"lost      {tally.lost:,}")
print(f"doubled   {tally.doubled:,}")
print(f"failover  {tally.lost_in_failover:,} lost and {tally.doubled_in_failover:,} doubled, as yet unreplicated")
print(f"plans     {listed(tally.plans)}")
print(f"workers   {outcome.kills} killed, {len(outcome.crashes)} exited by themselves")
print(f"memory    {' '.join(map(str, outcome.megabytes))} MB: {'flat' if outcome.flat else 'GROWING'}")
sys.exit(0 if outcome.passed else 1)
