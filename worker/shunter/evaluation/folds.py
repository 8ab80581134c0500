"""Cross-validation folds for labelled rows that the catalogue was fitted on."""

from collections import Counter
from collections.abc import Iterable
from itertools import cycle
from math import ceil

from shunter.catalog.model import Catalog
from shunter.encoders.tuned import tuned_folder, untuned
from shunter.evaluation.traffic import wording

FOLDS = 5


def make_folds(catalog: Catalog, texts: Iterable[str]) -> list[set[str]]:
    """Split the wordings that the catalogue holds into the fewest folds that each take at most a fifth of a scene."""
    scenes = {wording(row.full_text): row.scene or "" for row in catalog.rows()}
    seen = sorted(scenes.keys() & map(wording, texts), key=lambda words: (scenes[words], words))
    sizes = Counter(scenes.values())
    held = Counter(scenes[words] for words in seen)
    needed = (ceil(held[scene] / ceil(sizes[scene] / FOLDS)) for scene in held)
    folds: list[set[str]] = [set() for _ in range(max(needed, default=0))]
    for words, fold in zip(seen, cycle(folds), strict=False):
        fold.add(words)
    return folds


def without_examples(catalog: Catalog, wordings: set[str]) -> Catalog:
    """Return the catalogue without these wordings, and without a tuned encoder, which was trained on them."""
    reduced = catalog.without([row.full_text for row in catalog.rows() if wording(row.full_text) in wordings])
    return untuned(reduced) if tuned_folder(catalog) else reduced
