"""Fits the context layer's shipped weights, and writes them into the package."""

import json
import textwrap
from itertools import groupby

from benchmarks.conversations.assemble import fitting_sets
from benchmarks.conversations.word_weights import FOLDS, fit_word_weights, fold_of
from benchmarks.data import catalog_of
from shunter.compile.build import compile_catalog
from shunter.layers.context.belief import WEIGHT_NAMES, WEIGHTS_FILE
from shunter.layers.context.conversation import shortened
from shunter.layers.context.evidence import gather_evidence
from shunter.layers.context.follow_up_words import WORDS_FILE
from shunter.messages import Request
from shunter.router import Router
from shunter.training.fit_context import LabelledTurn, fit_context_weights

# The pull towards zero. It is weak, and only keeps weights finite where features overlap.
PRIOR_STRENGTH = 1.0


def refit(data, settings):
    """Each turn is scored by word weights that were fitted without it, as the turns of real traffic will be."""
    words_by_fold = [fit_word_weights(data, fold) for fold in range(FOLDS)]
    conversations = [found for chats in fitting_sets(data) for found in _labelled(chats, words_by_fold, settings)]
    weights = fit_context_weights(conversations, dict.fromkeys(WEIGHT_NAMES, 0.0), PRIOR_STRENGTH)
    _write(WEIGHTS_FILE, weights)
    _write(WORDS_FILE, fit_word_weights(data))


def _labelled(chats, words_by_fold, settings):
    router = Router(compile_catalog(catalog_of(chats.examples, chats.name), settings))
    for _, group in groupby(chats.turns, lambda row: row.conversation):
        rows = list(group)
        states = router.turns.read([Request("turn", row.text) for row in rows])
        replies = iter(router.turns.read([Request("reply", shortened(row.reply)) for row in rows if row.reply]))
        before = [None, *(next(replies) if row.reply else None for row in rows)]
        yield [
            LabelledTurn(
                gather_evidence(state, reply, words_by_fold[fold_of(row.text)]),
                row.scene,
                state.exact and state.exact.scene,
            )
            for row, state, reply in zip(rows, states, before, strict=False)
        ]


def _write(path, weights):
    """Write JSON with as many weights on a line as fit. The NUL stands for the spaces at which no line may break."""
    pairs = [f"{json.dumps(name, ensure_ascii=False)}: {value}".replace(" ", "\0") for name, value in weights.items()]
    lines = textwrap.fill(", ".join(pairs), 120, break_on_hyphens=False).replace("\0", " ")
    path.write_text(f'{{"v": 1, "weights": {{\n{lines}\n}}}}\n', encoding="utf-8")
