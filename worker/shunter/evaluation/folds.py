"""Catalogues that have not seen the rows on which they are scored."""

from collections import Counter
from collections.abc import Iterable
from itertools import cycle
from math import ceil

from shunter.catalog.model import Catalog
from shunter.encoders.tuned import tuned_folder, untuned
from shunter.evaluation.traffic import wording

FOLDS = 5


def deal_folds(catalog: Catalog, texts: Iterable[str]) -> list[set[str]]:
    """The wordings of the texts that are also examples, in as few folds as take a fifth of any scene at most."""
    scenes = {wording(row.text): row.scene or "" for row in catalog.rows()}
    seen = sorted(scenes.keys() & map(wording, texts), key=lambda words: (scenes[words], words))
    sizes = Counter(scenes.values())
    held = Counter(scenes[words] for words in seen)
    needed = (ceil(held[scene] / ceil(sizes[scene] / FOLDS)) for scene in held)
    folds: list[set[str]] = [set() for _ in range(max(needed, default=0))]
    for words, fold in zip(seen, cycle(folds), strict=False):
        fold.add(words)
    return folds


def blind_to(catalog: Catalog, wordings: set[str]) -> Catalog:
    """The catalogue without these examples, and without a tuned encoder, which would remember them."""
    blind = catalog.without([row.text for row in catalog.rows() if wording(row.text) in wordings])
    return untuned(blind) if tuned_folder(catalog) else blind
