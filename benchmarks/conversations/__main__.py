"""Accuracy of the context layer on real and assembled conversations."""

import argparse
from pathlib import Path

from benchmarks.conversations.refit import refit
from shunter.settings import Settings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--refit", action="store_true", help="fit the shipped weights, and write them")
    options = parser.parse_args()
    if options.refit:
        refit(options.data, Settings())


if __name__ == "__main__":
    main()
