"""Rankings of files, and ways to combine them."""

from collections.abc import Sequence

import numpy as np

from shunter.topology.code_index import CodeIndex, Scores
from shunter.topology.query import Query, search_keys, sentences
from shunter.topology.search_keys import word_keys

# The usual 60 suits long lists. Here only the first five places matter, so the fused score has to fall quickly.
FUSION_OFFSET = 5
FUSION_DEPTH = 50
# A reformulation votes for this many files, as many as a decision lists.
VOTES = 5
MAX_SENTENCES = 3


def best(scores: Scores, count: int) -> list[int]:
    """The files with the highest positive scores. Ties go by path, so that a decision is the same everywhere."""
    floor = np.partition(scores, -count)[-count] if len(scores) > count else 0
    files = np.flatnonzero((scores > 0) & (scores >= floor))
    ranked: list[int] = files[np.argsort(-scores[files], kind="stable")][:count].tolist()
    return ranked


def scaled(scores: Scores) -> Scores:
    """The best becomes 1."""
    top = scores.max(initial=0)
    return scores / top if top > 0 else scores


def fuse(rankings: Sequence[Scores]) -> Scores:
    """Reciprocal rank fusion. A single ranking keeps its own scores, which say more than its ranks."""
    rankings = [scores for scores in rankings if scores.any()] or rankings[:1]
    if len(rankings) == 1:
        return rankings[0]
    fused = np.zeros(len(rankings[0]))
    for scores in rankings:
        files = best(scores, FUSION_DEPTH)
        fused[files] += 1 / (FUSION_OFFSET + np.arange(len(files)))
    return fused


def agreement(index: CodeIndex, query: Query) -> Scores:
    """Search for several reformulations, and rank files by how many find them, then by score (after KohakuRAG)."""
    by_rarity = sorted(query.words, key=lambda word: len(index.files_with(word_keys(word)[-1])) or len(index.paths))
    rarer_half = " ".join(by_rarity[: (len(by_rarity) + 1) // 2])
    forms = dict.fromkeys([query.text, " ".join(query.words), rarer_half, *sentences(query.text)[:MAX_SENTENCES]])
    votes = np.zeros(len(index.paths))
    for form in forms:
        scores = scaled(index.bm25(search_keys(form)))
        files = best(scores, VOTES)
        votes[files] += 1 + scores[files] / (len(forms) + 1)
    return votes
