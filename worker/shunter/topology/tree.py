"""The directories of a repository, and a descent through them (after LATTICE)."""

from collections import defaultdict

import numpy as np

from shunter.topology.code_index import CodeIndex
from shunter.topology.inverted_index import Scores

# The share of a node's path score that comes from its parent's; LATTICE's own value.
MOMENTUM = 0.5


class Tree:
    """A tree whose nodes are the files, in the index's numbering, then the directories, whose labels end in `/`."""

    def __init__(self, index: CodeIndex) -> None:
        folders = {path[: end + 1] for path in index.paths for end, letter in enumerate(path) if letter == "/"}
        self.files = len(index.paths)
        self.root = self.files
        self.labels = [*index.paths, "/", *sorted(folders)]
        numbers = {label: node for node, label in enumerate(self.labels)}
        parents = [numbers[label.removesuffix("/").rpartition("/")[0] + "/"] for label in self.labels]
        self._parents = np.array(parents)
        self.children: defaultdict[int, list[int]] = defaultdict(list)
        levels = defaultdict(list)
        for node, label in enumerate(self.labels):
            if node != self.root:
                self.children[parents[node]].append(node)
                levels[label.removesuffix("/").count("/")].append(node)
        self._levels = [np.array(levels[depth]) for depth in sorted(levels)]

    def node_scores(self, file_scores: Scores) -> Scores:
        """Return a score for every node. A directory gets the best score of the files under it."""
        scores = np.concatenate([file_scores, np.zeros(len(self.labels) - self.files)])
        for level in reversed(self._levels):
            np.maximum.at(scores, self._parents[level], scores[level])
        return scores

    def descend(self, file_scores: Scores) -> Scores:
        """Return each matching file's score blended with those of the directories above it."""
        scores = self.node_scores(file_scores)
        for level in self._levels:
            scores[level] = MOMENTUM * scores[self._parents[level]] + (1 - MOMENTUM) * scores[level]
        return np.where(file_scores > 0, scores[: self.files], 0)
