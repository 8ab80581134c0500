"""Finds texts that are nearly the same, so that cross-validation never tests one on a model fitted on another."""

import re
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from shunter.layers.fuzzy.features import Indices
from shunter.text import fold

_WORD = re.compile(r"\w+")
_NUMBER = re.compile(r"\d+")
# In a shorter text one word is often the whole request: "what's the price", "what's the warranty".
_FEWEST_WORDS = 5
# Longer texts are compared by their opening, which bounds the time.
_MOST_WORDS = 40
# A scene counts as made from templates if it has this many examples, and three or more for each group of
# near-duplicates. No scene of clinc150, banking77, mixsnips or sofmattress comes close.
_TEMPLATED_EXAMPLES, _TEMPLATED_GROUP_SIZE = 12, 3


def near_duplicate_keys(text: str) -> list[Hashable]:
    """Return keys of which two texts share one if they differ only in case, punctuation, numbers and one word."""
    words = _words(text)
    if len(words) < _FEWEST_WORDS:
        return [words]
    return [words, *(words[:at] + words[at + 1 :] for at in range(len(words)))]


def connect(keys: Iterable[Iterable[Hashable]]) -> Indices:
    """Return a group number for each row, given its keys. Rows that share a key, even through others, share a group."""
    first: dict[Hashable, int] = {}
    links = [(row, first.setdefault(key, row)) for row, own in enumerate(keys) for key in own]
    if not links:
        return np.zeros(0, np.intp)
    count = links[-1][0] + 1
    graph = coo_array((np.ones(len(links), bool), tuple(np.array(links).T)), shape=(count, count))
    groups: Indices = connected_components(graph, directed=False)[1].astype(np.intp)
    return groups


def template_groups(examples: Sequence[str]) -> Indices | None:
    """Return the group of each of a scene's examples if they were made by filling in templates, and otherwise None."""
    if len(examples) < _TEMPLATED_EXAMPLES:
        return None
    groups = connect(map(near_duplicate_keys, examples))
    return groups if (groups.max() + 1) * _TEMPLATED_GROUP_SIZE <= len(examples) else None


def thin_templates(scenes: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return each scene's examples, with one for each template that was filled in many times.

    The copies teach nothing new, but they make the scene's scores high for any text with its words. A template that
    another scene uses too keeps its copies, since the words filled in are then what tells the scenes apart.
    """
    kept = [list(examples) for examples in scenes]
    templated = {at: groups for at, examples in enumerate(kept) if (groups := template_groups(examples)) is not None}
    users: defaultdict[Hashable, set[int]] = defaultdict(set)
    for scene, examples in enumerate(kept if templated else ()):
        for key in chain.from_iterable(map(near_duplicate_keys, examples)):
            users[key].add(scene)
    for scene, groups in templated.items():
        members = defaultdict(list)
        for group, text in zip(groups, kept[scene], strict=True):
            members[group].append(text)
        kept[scene] = []
        for texts in members.values():
            shared = sum(any(len(users[key]) > 1 for key in near_duplicate_keys(text)) for text in texts)
            kept[scene] += texts if shared > len(texts) / 2 else _distinct_templates(texts)
    return kept


def _distinct_templates(texts: Sequence[str]) -> list[str]:
    """Return the texts of a group that share under half of their words with each earlier one that is returned."""
    found: dict[str, set[str]] = {}
    # In the order of their hashes, so that the templates are not all filled with the first word of the alphabet.
    for text in sorted(texts, key=lambda text: zlib.crc32(text.encode())):
        words = set(_words(text))
        if all(len(words & other) < len(words) / 2 for other in found.values()):
            found[text] = words
    return list(found)


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(_NUMBER.sub("0", fold(text)))[:_MOST_WORDS]) or (text,)
