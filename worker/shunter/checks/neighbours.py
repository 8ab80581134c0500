"""Finding mislabelled examples and overlapping scenes from each example's nearest neighbours."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shunter.catalog.model import Catalog, Row
from shunter.checks.examples import label, written_rows
from shunter.encoders.vector_store import Collection
from shunter.text import clean, fold, quoted

# How many neighbours to fetch. The example itself, scene names and learned rows are among them, and are skipped.
_SEARCHED = 12
# An example looks mislabelled if its two nearest neighbours share another scene and are this much more similar to it
# than the two nearest of its own scene. On the training rows of clinc150, banking77 and sofmattress that finds two in
# three deliberately wrong labels, and flags 0.7% of the other rows.
_MISLABEL_MARGIN = 0.25
# Two scenes overlap when this share of their examples, and at least three, are nearest to the other's. Two identical
# scenes would give a half; of the 11,175 pairs in clinc150, with ten examples a scene, eleven reach it.
_OVERLAP_SHARE, _MIN_CROSSINGS = 0.2, 3
# Unrelated texts are less similar than this. In a small catalogue even the nearest example may be unrelated.
_RELATED = 0.5
_PAIRS_SHOWN = 2


@dataclass(frozen=True, slots=True)
class Link:
    """The indexes of an example and of one of its nearest neighbours, and their similarity."""

    source: int
    target: int
    similarity: float


class NeighbourGraph:
    """Links each example and reject to its two nearest neighbours."""

    def __init__(self, catalog: Catalog, collection: Collection) -> None:
        self._rows = _labelled_once(written_rows(catalog))
        self._members: dict[str | None, list[int]] = defaultdict(list)
        for at, row in enumerate(self._rows):
            self._members[row.scene].append(at)
        index = {clean(row.text): at for at, row in enumerate(self._rows)}
        self._vectors = collection.embed(list(index))
        self._links = [
            [Link(at, index[text], similarity) for text, similarity in found if index.get(text, at) != at][:2]
            for at, found in enumerate(collection.nearest(self._vectors, _SEARCHED))
        ]

    def mislabelled(self) -> list[str]:
        """Describe each example that is much nearer to another scene than to its own, worst first."""
        margins = [(margin, links[0]) for links in self._links if (margin := self._margin(links)) > _MISLABEL_MARGIN]
        return [
            f"{self._describe(link.source)} is nearer to {self._describe(link.target)}"
            for _, link in sorted(margins, key=lambda pair: -pair[0])
        ]

    def overlaps(self) -> list[str]:
        """Describe each pair of scenes whose examples are often nearest to each other's, worst first."""
        crossings = defaultdict(list)
        for link in (links[0] for links in self._links if links):
            scenes = frozenset((self._rows[link.source].scene, self._rows[link.target].scene))
            if len(scenes) == 2 and link.similarity >= _RELATED:
                crossings[scenes].append(link)
        cases = []
        for scenes, links in crossings.items():
            size = sum(len(self._members[scene]) for scene in scenes)
            if len(links) >= max(_MIN_CROSSINGS, _OVERLAP_SHARE * size):
                names = " and ".join(sorted(map(label, scenes)))
                head = f"{names}: {len(links)} of their {size} examples are nearest to the other's"
                cases.append((-len(links) / size, "\n".join([head, *self._closest_pairs(links)])))
        return [case for _, case in sorted(cases)]

    def _margin(self, links: Sequence[Link]) -> float:
        """Return how much nearer an example is to one other scene than to its own, or 0 if that does not apply.

        Rejects need not resemble each other, so a reject counts only if it is close to that other scene.
        """
        if len(links) < 2:
            return 0
        at = links[0].source
        scene, rivals = self._rows[at].scene, {self._rows[link.target].scene for link in links}
        if len(rivals) > 1 or scene in rivals or len(self._members[scene]) <= len(links):
            return 0
        if scene is None and links[-1].similarity < _RELATED:
            return 0
        siblings = [other for other in self._members[scene] if other != at]
        own = np.sort(self._vectors[siblings] @ self._vectors[at])[-len(links) :]
        return float(np.mean([link.similarity for link in links]) - own.mean())

    def _closest_pairs(self, links: Sequence[Link]) -> list[str]:
        pairs = {tuple(sorted((link.source, link.target))): link.similarity for link in links}
        closest = sorted(pairs, key=lambda pair: -pairs[pair])[:_PAIRS_SHOWN]
        return [f"{pairs[pair]:.2f} {' ~ '.join(map(self._describe, pair))}" for pair in closest]

    def _describe(self, at: int) -> str:
        return f"{quoted(self._rows[at].text)} in {label(self._rows[at].scene)}"


def _labelled_once(rows: Sequence[Row]) -> list[Row]:
    """Return one row for each text. Texts with two labels are left out, since another check reports them."""
    distinct = {(fold(row.text), row.scene): row for row in rows}
    labels = Counter(text for text, _ in distinct)
    return [row for (text, _), row in distinct.items() if labels[text] == 1]
