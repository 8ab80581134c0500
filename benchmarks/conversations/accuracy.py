"""Top-1, coverage and error on conversations, with the shipped weights and after `learn`."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.conversations.assemble import held_out_sets, live_sets, sgd
from benchmarks.data import catalog_of
from shunter.catalog.loader import load_catalog
from shunter.catalog.writer import add_rows
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.traffic_shift import check_traffic
from shunter.labels.label import Label, given_now
from shunter.labels.provenance import TRAFFIC
from shunter.learning.learn import learn

COLUMNS = (
    "Set",
    "Top-1",
    "Top-1, new topic",
    "Coverage",
    "Wrong",
    "Greetings routed",
    "Out of scope routed",
    "Context: stated",
    "Context: right",
)


def accuracy(data, split, settings):
    """Print a row for sgd, alone, with and without the agents' replies, and for each held-out assembled set."""
    real, silent = sgd(data, split), sgd(data, split, replies=False)
    alone = [row.model_copy(update={"conversation": None}) for row in silent.turns]
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    for chats in (replace(real, name=f"sgd {split}, each turn alone", turns=alone), real, silent, *held_out_sets(data)):
        catalog = catalog_of(chats.examples, f"{chats.name.split()[0]}-conversations")
        print_row(chats, EvaluationSet(catalog, chats.turns, settings))
    accuracy_when_tightened(data, settings)
    accuracy_after_learning(data, split, settings)


def accuracy_when_tightened(data, settings):
    """Print two rows for each set of live chats: under the published gate, and under the one that workers would use."""
    for chats in live_sets(data):
        catalog = catalog_of(chats.examples, f"{chats.name.split()[0]}-live-conversations")
        evaluation = EvaluationSet(catalog, chats.turns, settings)
        print_row(replace(chats, name=f"{chats.name}, as published"), evaluation)
        check_traffic(evaluation, settings)
        print_row(replace(chats, name=f"{chats.name}, as served"), evaluation)


def accuracy_after_learning(data, split, settings):
    """Print the row of sgd after `learn` on val, with a budget of 5%."""
    chats = replace(sgd(data, split), name=f"sgd {split}, after `learn` on val, `max_error: 0.05`")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "catalog.yaml").write_text("format: 1\nmax_error: 0.05\n")
        add_rows(folder, chats.examples)
        learn(folder, given_now(Label.of(row, TRAFFIC) for row in sgd(data).turns), settings).save()
        print_row(chats, EvaluationSet(load_catalog(folder), chats.turns, settings))


def print_row(chats, evaluation):
    outcomes, kinds = evaluation.outcomes(), np.array(chats.kinds)
    labels = [outcome.row.scene for outcome in outcomes]
    in_scope = np.array([label is not None for label in labels])
    top1 = np.array([guess == label for guess, label in zip(evaluation.best_guesses(), labels, strict=True)])
    right, routed = np.transpose([(outcome.right, outcome.routed) for outcome in outcomes])
    by_context = [outcome for outcome in outcomes if outcome.decision.layer == "context"]
    shares = (
        top1[in_scope],
        top1[kinds == "change"],
        right[in_scope],
        ~right[routed],
        routed[kinds == "greeting"],
        routed[kinds == "out of scope"],
        np.array([outcome.decision.confidence for outcome in by_context]),
        np.array([outcome.right for outcome in by_context]),
    )
    cells = (f"{100 * share.mean():.1f}" if len(share) else "" for share in shares)
    print(f"| {chats.name} | {' | '.join(cells)} |", flush=True)
