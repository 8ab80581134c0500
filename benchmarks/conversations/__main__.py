import argparse
from pathlib import Path

from benchmarks import conversations
from benchmarks.conversations.accuracy import accuracy
from benchmarks.conversations.refit import refit
from benchmarks.conversations.throughput import throughput
from shunter.settings import Settings

parser = argparse.ArgumentParser(prog="python -m benchmarks.conversations", description=conversations.__doc__)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--split", choices=["val", "test"], default="test", help="the split of sgd to report on")
parser.add_argument("--refit", action="store_true", help="fit the shipped weights, and write them")
parser.add_argument("--throughput", type=int, nargs="?", const=3, metavar="ROUNDS", help="time real workers instead")
arguments = parser.parse_args()
if arguments.refit:
    refit(arguments.data, Settings())
elif arguments.throughput:
    throughput(arguments.data, arguments.throughput)
else:
    accuracy(arguments.data, arguments.split, Settings())
