"""Choosing a topology: rules where the request and the code settle it, and fitted weights where they do not."""

from typing import NamedTuple

import numpy as np

from shunter.catalog.selector import SelectorConfig
from shunter.messages import TopologyName
from shunter.text import printable
from shunter.topology import wording
from shunter.topology.evidence import Signs
from shunter.topology.query import Query
from shunter.topology.search import MAX_FILES, Retrieval
from shunter.topology.weights import SIZES, Weights, size_of

# Set by judgement, not fitted: too few real changes fall under any one rule to measure it.
RULE_CONFIDENCE = 0.8

_LOOKS = {"FASTPATH": "a small edit to one file", "SUBAGENT": "work for one specialist", "MULTIAGENT": "a wide change"}


class Choice(NamedTuple):
    name: TopologyName
    why: str
    confidence: float = RULE_CONFIDENCE


def choose_by_rule(query: Query, found: Retrieval | None, config: SelectorConfig) -> Choice | None:
    """`found` is None where there is no repository to look in."""
    if found and query.kind == "dependency":
        return _by_reach(found, config)
    if doubt := _doubt(query, found, config):
        return Choice("DEEPRESEARCH", doubt)
    if wording.EVERYWHERE.search(query.headline) and (not found or len(found.ranked) > config.subagent_files):
        return Choice("MULTIAGENT", "It asks for a change throughout the code.")
    if len(query.paths) > config.subagent_files:
        return Choice("MULTIAGENT", f"It names {len(query.paths)} files.")
    if wording.INQUIRY.search(query.headline):
        return Choice("SUBAGENT", f"It is a question about {_quoted(query.mentions[0].text)}, which the index locates.")
    if found and _is_trivial(query):
        where = _quoted(query.subjects[0].text) if query.subjects else "the best match"
        return Choice("FASTPATH", f"It asks for one trivial edit, to {where}.")
    return None


def choose_by_weights(signs: Signs, weights: Weights, config: SelectorConfig) -> Choice:
    """The size with the least expected cost. Confusing the smallest and the largest may cost more than a near miss."""
    chances = weights.chances(signs)
    far = config.confusion_cost
    size = int((np.array([[0, 1, far], [1, 0, 1], [far, 1, 0]]) @ chances).argmin())
    reasons = "; ".join(weights.reasons(signs, size)[:3]) or "nothing points to another size"
    return Choice(SIZES[size], f"It looks like {_LOOKS[SIZES[size]]}: {reasons}.", round(float(chances[size]), 3))


def _by_reach(found: Retrieval, config: SelectorConfig) -> Choice:
    subject = _quoted(found.query.subjects[0].text)
    count = f"{found.relevant}{' or more' * (found.relevant == MAX_FILES)} file{'s' * (found.relevant > 1)}"
    name = size_of(found.relevant, 1, config)
    if wording.USERS.search(found.query.headline):
        return Choice("SUBAGENT" if name == "FASTPATH" else name, f"Following the edges of {subject} leads to {count}.")
    return Choice(name, f"The change reaches every use of {subject}, in {count}.")


def _doubt(query: Query, found: Retrieval | None, config: SelectorConfig) -> str | None:
    """Why the request cannot be sized yet, if it cannot."""
    if query.mentions:
        return None
    if wording.INQUIRY.search(query.headline) or query.kind == "structural":
        return "It is an open question that names no code to start from."
    if wording.MYSTERY.search(query.headline):
        return "It describes a symptom and names no code to start from."
    if not query.words:
        return "It does not say what to change or where."
    if found and (not found.ranked or found.known < config.min_known_words):
        return "Retrieval found nothing firm: most of its words are not in the repository."
    return None


def _is_trivial(query: Query) -> bool:
    """One small thing, and nothing else beside it."""
    headline = query.headline
    more = wording.LIST.search(headline) or wording.EDITS["a sweep"].search(headline) or len(query.paths) > 1
    return bool(wording.TRIVIAL.search(headline) and not more and query.kind != "structural")


def _quoted(name: str) -> str:
    return f"`{printable(name, 60)}`"
