"""Top-1, coverage and error on conversations, with the shipped weights and the gate as shipped."""

from dataclasses import replace

import numpy as np

from benchmarks.conversations.assemble import held_out_sets, sgd
from benchmarks.data import catalog_of
from shunter.evaluation.evaluation_set import EvaluationSet

COLUMNS = ("Set", "Top-1", "Top-1, new topic", "Coverage", "Wrong", "Greetings routed", "Out of scope routed")


def accuracy(data, split, settings):
    """Print a row for sgd, alone, with and without the agents' replies, and for each held-out assembled set."""
    real, silent = sgd(data, split), sgd(data, split, replies=False)
    alone = [row.model_copy(update={"conversation": None}) for row in silent.turns]
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    for chats in (replace(real, name=f"sgd {split}, each turn alone", turns=alone), real, silent, *held_out_sets(data)):
        catalog = catalog_of(chats.examples, f"{chats.name.split()[0]}-conversations")
        print_row(chats, EvaluationSet(catalog, chats.turns, settings))


def print_row(chats, evaluation):
    outcomes, kinds = evaluation.outcomes(), np.array(chats.kinds)
    labels = [outcome.row.scene for outcome in outcomes]
    in_scope = np.array([label is not None for label in labels])
    top1 = np.array([guess == label for guess, label in zip(evaluation.best_guesses(), labels, strict=True)])
    right, routed = np.transpose([(outcome.right, outcome.routed) for outcome in outcomes])
    shares = (
        top1[in_scope],
        top1[kinds == "change"],
        right[in_scope],
        ~right[routed],
        routed[kinds == "greeting"],
        routed[kinds == "out of scope"],
    )
    cells = (f"{100 * share.mean():.1f}" if len(share) else "" for share in shares)
    print(f"| {chats.name} | {' | '.join(cells)} |", flush=True)
