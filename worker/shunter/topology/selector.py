"""Choosing a topology: rules where the request and the code settle it, and fitted weights where they do not."""

from typing import NamedTuple

import numpy as np

from shunter.catalog.model import SelectorConfig
from shunter.messages import TopologyName
from shunter.text import printable
from shunter.topology import wording
from shunter.topology.query import Query
from shunter.topology.search import MAX_FILES, Retrieval
from shunter.topology.size_features import FEW_WORDS, SizeFeatures
from shunter.topology.weights import SIZES, Weights, size_of

# Set by judgement, not fitted: too few real changes fall under any one rule to measure it.
RULE_CONFIDENCE = 0.8

_SIZE_DESCRIPTIONS = {
    "FASTPATH": "a small edit to one file",
    "SUBAGENT": "work for one specialist",
    "MULTIAGENT": "a wide change",
}


class Choice(NamedTuple):
    name: TopologyName
    why: str
    confidence: float = RULE_CONFIDENCE


def choose_by_rule(query: Query, found: Retrieval | None, config: SelectorConfig) -> Choice | None:
    """Return the choice of the first rule that applies, if any. `found` is None without a repository."""
    if found and query.missing:
        return Choice("DEEPRESEARCH", f"Retrieval found nothing firm: {_quoted(query.missing)} is not in the code.")
    if found and query.kind == "dependency":
        return _by_reach(found, config)
    if doubt := _reason_to_research(query, found, config):
        return Choice("DEEPRESEARCH", doubt)
    if wording.LOOKUP.search(query.headline):
        return Choice("SUBAGENT", "It asks where something is, and changes nothing.")
    if wording.EVERYWHERE.search(query.headline) and (not found or len(found.ranked) > config.subagent_files):
        return Choice("MULTIAGENT", "It asks for a change throughout the code.")
    if wording.INQUIRY.search(query.headline):
        return Choice("SUBAGENT", f"It is a question about {_quoted(query.mentions[0].text)}, which the index locates.")
    if len(query.definitions) > config.subagent_files:
        return Choice("MULTIAGENT", f"It names {len(query.definitions)} files, or code in them.")
    if query.is_trivial:
        where = f", to {_quoted(query.subjects[0].text)}" if query.subjects else ""
        return Choice("FASTPATH", f"It asks for one trivial edit{where}.")
    return None


def choose_by_weights(features: SizeFeatures, weights: Weights, config: SelectorConfig) -> Choice:
    """Return the size with the least expected cost under the fitted probabilities."""
    probabilities = weights.probabilities(features)
    far = config.confusion_cost
    size = int((np.array([[0, 1, far], [1, 0, 1], [far, 1, 0]]) @ probabilities).argmin())
    reasons = "; ".join(weights.reasons(features, size)[:3]) or "nothing points to another size"
    return Choice(
        SIZES[size],
        f"It looks like {_SIZE_DESCRIPTIONS[SIZES[size]]}: {reasons}.",
        round(float(probabilities[size]), 3),
    )


def _by_reach(found: Retrieval, config: SelectorConfig) -> Choice:
    query, subject = found.query, _quoted(found.query.target.text)
    count = f"{found.relevant}{' or more' * (found.relevant == MAX_FILES)} file{'s' * (found.relevant > 1)}"
    if wording.USERS.search(query.headline):
        # Nothing is to change, so one agent can answer however many files there are.
        return Choice("SUBAGENT", f"It is a question, and following the edges of {subject} leads to {count}.")
    name = size_of(found.relevant, 1, config)
    # Moving, replacing or taking out a definition is more than the line or two of a rename.
    if name == "FASTPATH" and query.acts_on(wording.MOVED_OR_REMOVED):
        name = "SUBAGENT"
    return Choice(name, f"The change reaches every use of {subject}, in {count}.")


def _reason_to_research(query: Query, found: Retrieval | None, config: SelectorConfig) -> str | None:
    """Return why the request needs research before it can be sized, or None."""
    asks, puzzled = wording.INQUIRY.search(query.headline), wording.UNKNOWN_CAUSE.search(query.headline)
    if query.mentions:
        return "It asks for the cause of a fault that comes and goes." if asks and puzzled else None
    if asks or query.kind == "structural":
        return "It is an open question that names no code to start from."
    placed = found and found.relevant <= config.subagent_files and len(query.words) > FEW_WORDS
    if puzzled or (wording.COMPLAINT.search(query.headline) and not placed):
        return "It describes a symptom and names no code to start from."
    if not query.words:
        return "It does not say what to change or where."
    if found and (not found.ranked or found.known < config.min_known_words):
        return "Retrieval found nothing firm: most of its words are not in the repository."
    return None


def _quoted(name: str) -> str:
    return f"`{printable(name, 60)}`"
