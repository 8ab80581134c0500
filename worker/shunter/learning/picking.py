"""Active learning: which requests to label next, and their likely scenes."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from shunter.catalog.model import Catalog, Row
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.readable import readable_part, unreadable_texts
from shunter.encoders.vector_store import example_vectors
from shunter.errors import CatalogError
from shunter.evaluation.traffic import wording
from shunter.labels.provenance import uses
from shunter.layers.fuzzy.head import Numbers
from shunter.progress import progress
from shunter.settings import Settings
from shunter.training.catalog_rows import are_long, has_long_texts, labelled_rows, read_text, traffic_rows
from shunter.training.fit import letters_share_for
from shunter.training.fit_heads import Posterior, fit_posterior
from shunter.training.fit_traffic import TrafficFit, fit_traffic, traffic_covariance
from shunter.training.training_set import Encoded, TrainingSet, build_training_set

# Picks come from a random sample of this many distinct requests, which bounds time and memory.
POOL_ROWS = 2000
# The variance of a label around its score, as the examples' head assumes it.
_NOISE = 0.1
# Requests between two moves of a progress bar.
_BATCH = 100


@dataclass
class _Model:
    """The head that the examples give, and the vectors of the requests that it has been asked about, by text."""

    training: TrainingSet
    letters_share: float
    prior: Posterior
    encoded: dict[str, Encoded] = field(default_factory=dict)


class Picker:
    """Answers quickly while labels come in, since it fits the examples and encodes each request only once.

    Only the fuzzy layer is modelled. The `labels` that its methods take add to those that the catalogue has learned.
    Threads must not share it.
    """

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        if not catalog.scenes:
            raise CatalogError("the catalogue has no scenes to label requests with; add some with `shunter import`")
        self._encoder = prepare_encoder(catalog, settings)
        self._catalog = catalog.without(unreadable_texts(catalog, self._encoder))
        self._settings = settings
        self._written = {wording(row.full_text) for row in catalog.model_copy(update={"learned": ()}).rows()}
        self._known = {wording(row.full_text) for row in catalog.rows() if uses(row.source).by_person}
        self._learned = traffic_rows(self._catalog)
        self._model: _Model | None = None

    def knows(self, row: Row) -> bool:
        """Return whether the catalogue has a person's label for the request."""
        return wording(row.full_text) in self._known

    def pick(self, pool: Sequence[Row], labels: Sequence[Row], count: int) -> list[int]:
        """Return the indices in `pool` of up to `count` requests to label, the most useful first.

        Each pick is the request whose label would most reduce the uncertainty of the scores of all the others. That
        favours requests that are common and unlike anything labelled so far, whether or not the router is sure of
        them. Repeats, and requests that have a label already, are not picked.
        """
        known = self._known | {wording(row.full_text) for row in labels}
        wordings = [wording(row.full_text) for row in pool]
        counts = Counter(wordings)
        first = {words: at for at, words in reversed(list(enumerate(wordings))) if words not in known}
        # Sorted, so that the order of the file does not matter.
        shuffled = random.Random(0).sample(sorted(first), len(first))
        chosen = sorted(shuffled, key=lambda words: -counts[words])[: max(POOL_ROWS, count)]
        indices = [first[words] for words in chosen if self._is_readable(pool[first[words]])]
        if not indices:
            return []
        labelled = self._usable(labels)
        model, encoded = self._encode([*(pool[at] for at in indices), *labelled])
        weights = np.array([counts[wordings[at]] for at in indices], float)
        covariance = _given_labels(traffic_covariance(model.prior, encoded.features), len(indices))
        return [indices[at] for at in _reduce_variance(covariance, weights, count)]

    def suggest(self, rows: Sequence[Row], labels: Sequence[Row], count: int = 9) -> list[list[str]]:
        """Return the `count` likeliest scenes of each row, best first."""
        if not rows:
            return []
        model, encoded = self._encode(rows)
        labelled = self._usable(labels)
        head = self._fit(labelled).head if labelled else model.prior.head
        best = np.argsort(-head.scores(encoded.features)[:, :-1], axis=1)[:, :count]
        return [[model.training.scenes[scene] for scene in scenes] for scenes in best.tolist()]

    def _usable(self, labels: Sequence[Row]) -> list[Row]:
        """Return the learned labels and the new ones. A new label replaces a learned one for the same request."""
        relabelled = {wording(row.full_text) for row in labels}
        learned = self._learned or labelled_rows(self._catalog)
        return [
            row
            for row in (*(row for row in learned if wording(row.full_text) not in relabelled), *labels)
            if (row.scene is None or row.scene in self._catalog.by_name)
            and wording(row.full_text) not in self._written
            and self._is_readable(row)
        ]

    def _is_readable(self, row: Row) -> bool:
        text = read_text(row.full_text)
        return bool(text and readable_part(text, self._encoder))

    def _fit(self, labelled: Sequence[Row]) -> TrafficFit:
        model, encoded = self._encode(labelled)
        return fit_traffic(model.training, model.prior, labelled, encoded)

    def _encode(self, rows: Sequence[Row]) -> tuple[_Model, Encoded]:
        model = self._model = self._model or self._fit_examples(rows)
        new = list({row.full_text: row for row in rows if row.full_text not in model.encoded}.values())
        for start in progress(range(0, len(new), _BATCH), f"Reading {len(new):,} requests"):
            batch = new[start : start + _BATCH]
            found = model.training.encode(batch, self._encoder, self._encoder.encode, model.letters_share)
            for row, embedding, features in zip(batch, found.embeddings, found.features, strict=True):
                model.encoded[row.full_text] = Encoded(embedding, features)
        each = [model.encoded[row.full_text] for row in rows]
        return model, Encoded(np.array([one.embeddings for one in each]), np.array([one.features for one in each]))

    def _fit_examples(self, traffic: Sequence[Row]) -> _Model:
        """Fit the examples' head, with the features that the catalogue will have once it has learned such traffic."""
        catalog = self._catalog
        if not self._learned:
            labelled = set(labelled_rows(catalog))
            catalog = catalog.model_copy(update={"learned": tuple(r for r in catalog.learned if r not in labelled)})
        long_texts = has_long_texts(catalog) or are_long([read_text(row.full_text) for row in traffic])
        embed = example_vectors(catalog, self._encoder, self._settings).embed
        training = build_training_set(catalog, self._encoder, embed, long_texts)
        letters_share = letters_share_for(catalog, training)
        return _Model(training, letters_share, fit_posterior(training, letters_share))


def _given_labels(covariance: Numbers, unlabelled: int) -> Numbers:
    """Return the covariance of the first `unlabelled` rows once the labels of the other rows are known."""
    across = covariance[:unlabelled, unlabelled:]
    labelled = covariance[unlabelled:, unlabelled:]
    explained = across @ np.linalg.solve(labelled + _NOISE * np.eye(len(labelled)), across.T)
    return covariance[:unlabelled, :unlabelled] - explained


def _reduce_variance(covariance: Numbers, weights: Numbers, count: int) -> list[int]:
    """Greedily choose the rows whose labels leave the least weighted sum of variances.

    Labelling a row subtracts the outer product of one vector from the covariance. Those vectors are kept in `factors`,
    so that a step costs one product of a matrix and a vector.
    """
    variances = covariance.diagonal().copy()
    squares = np.square(covariance) @ weights
    factors = np.zeros((min(count, len(weights)), len(weights)))
    chosen: list[int] = []
    for factor in factors:
        gains = squares / (variances + _NOISE)
        gains[chosen] = -np.inf
        row = int(gains.argmax())
        chosen.append(row)
        update = (covariance[row] - factors[:, row] @ factors) / np.sqrt(variances[row] + _NOISE)
        weighted = weights * update
        squares += update * (update * (update @ weighted) - 2 * (covariance @ weighted - factors @ weighted @ factors))
        variances -= update**2
        factor[:] = update
    return chosen
