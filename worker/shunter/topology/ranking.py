"""Rankings of files, and ways to combine them."""

from collections.abc import Sequence

import numpy as np

from shunter.topology.code_index import CodeIndex
from shunter.topology.inverted_index import Scores
from shunter.topology.query import Query, search_terms, sentences
from shunter.topology.search_keys import word_keys

# The usual 60 suits long lists. Here only the first five ranks matter, so the fused score has to fall quickly.
FUSION_OFFSET = 5
FUSION_DEPTH = 50
# A reformulation votes for this many files, as many as a decision lists.
VOTES = 5
MAX_SENTENCES = 3


def best(scores: Scores, count: int) -> list[int]:
    """Return up to `count` files with positive scores, best first. Ties go by path, so results are repeatable."""
    floor = np.partition(scores, -count)[-count] if len(scores) > count else 0
    files = np.flatnonzero((scores > 0) & (scores >= floor))
    ranked: list[int] = files[np.argsort(-scores[files], kind="stable")][:count].tolist()
    return ranked


def scaled(scores: Scores) -> Scores:
    """Return the scores divided by the highest."""
    top = scores.max(initial=0)
    return scores / top if top > 0 else scores


def fuse(rankings: Sequence[Scores]) -> Scores:
    """Combine rankings by reciprocal rank fusion. A single ranking is returned as it is."""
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
    rarest_first = sorted(query.words, key=lambda word: len(index.files_with(word_keys(word)[-1])) or len(index.paths))
    rarer_half = " ".join(rarest_first[: (len(rarest_first) + 1) // 2])
    forms = dict.fromkeys([query.text, " ".join(query.words), rarer_half, *sentences(query.text)[:MAX_SENTENCES]])
    votes = np.zeros(len(index.paths))
    for form in forms:
        scores = scaled(index.bm25(search_terms(form)))
        files = best(scores, VOTES)
        votes[files] += 1 + scores[files] / (len(forms) + 1)
    return votes
