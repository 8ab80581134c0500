"""Fits the fuzzy layer to a catalogue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import orjson

from shunter.bundle.parts import pack_arrays
from shunter.catalog.model import Catalog, FixedGate, Row
from shunter.encoders.protocol import Encoder
from shunter.layers.fuzzy.features import unit
from shunter.layers.fuzzy.head import Head, Numbers, rank
from shunter.layers.fuzzy.long_text import LongTextFeatures
from shunter.layers.fuzzy.matcher import EXAMPLES, FEATURE_KEYS, FEATURES, FULL, LABELLED, NAMES, QUICK, TOKENS
from shunter.training.catalog_rows import matched_text, read_text, traffic_rows
from shunter.training.cross_validation import cross_validate, has_quick_head
from shunter.training.cutoff import ScoredRows, choose_cutoff
from shunter.training.estimate import estimate_gate, estimate_quick, estimate_quick_on_traffic
from shunter.training.fit_heads import choose_letters_share, fit_full, fit_posterior, fit_quick
from shunter.training.fit_traffic import TrafficFit, fit_traffic, group_rows
from shunter.training.training_set import LEARNED, Embed, Encoded, TrainingSet, build_training_set, generated_in_use
from shunter.training.tuned_model import load_held_out

# Each fold lacks a tenth of the labels. With many rows, half as many folds lose as little and take half the memory.
_FOLDS, _MANY_ROWS = 10, 600


@dataclass(frozen=True)
class FittedFuzzy:
    """The fitted fuzzy layer.

    Args:
        parts: Its parts of the bundle.
        cutoff: The estimated cut-off.
        fallback_rate: The share of requests that is expected below the cut-off.
        labelled_rows: How many rows of labelled traffic set the cut-off. It is 0 if the examples did.
    """

    parts: dict[str, bytes]
    cutoff: float
    fallback_rate: float
    labelled_rows: int = 0


def fit_fuzzy(catalog: Catalog, encoder: Encoder, embed: Embed) -> FittedFuzzy:
    """Fit the fuzzy layer. `embed` returns the encoder's vectors, usually from a cache."""
    examples = _examples(catalog)
    described = any(scene.description or scene.generated for scene in catalog.scenes)
    if isinstance(catalog.config.gate, FixedGate) or not (examples or described):
        return FittedFuzzy(_nearest_example_parts(catalog, examples, embed), cutoff=1.0, fallback_rate=1.0)
    training = build_training_set(catalog, encoder, embed)
    if rows := traffic_rows(catalog):
        return _fit_with_traffic(catalog, training, rows, encoder, embed)
    return _fit_on_examples(catalog, training)


def fit_traffic_folds(catalog: Catalog, encoder: Encoder, embed: Embed) -> Iterator[tuple[list[Row], dict[str, bytes]]]:
    """Yield the rows of each fold of the labelled traffic, and the parts that differ in a fit without them."""
    rows = traffic_rows(catalog)
    if not rows or isinstance(catalog.config.gate, FixedGate):
        return
    training = build_training_set(catalog, encoder, embed)
    letters_share = letters_share_for(catalog, training)
    encoded = training.encode(rows, encoder, embed, letters_share)
    prior, groups = fit_posterior(training, letters_share), group_rows(rows, encoded.features)
    folds = groups % (_FOLDS if len(rows) < _MANY_ROWS else _FOLDS // 2)
    for fold in np.unique(folds) if groups.any() else ():
        kept = folds != fold
        rest = Encoded(encoded.embeddings[kept], encoded.features[kept])
        fit = fit_traffic(training, prior, list(compress(rows, kept)), rest)
        yield list(compress(rows, ~kept)), _traffic_parts(fit, rest, letters_share)


def letters_share_for(catalog: Catalog, training: TrainingSet) -> float:
    """Return the weight of character n-grams in the features: the one that `tune` saved, or else one chosen now.

    Choosing it with a tuned encoder, which has seen every example, would be biased.
    """
    saved = load_held_out(catalog)
    return saved[0] if saved else choose_letters_share(training)


def _fit_on_examples(catalog: Catalog, training: TrainingSet) -> FittedFuzzy:
    letters_share = letters_share_for(catalog, training)
    # A tuned encoder has seen every example, which would bias cross-validation, so tuning saved its own scores.
    saved = load_held_out(catalog)
    held_out = saved[1] if saved else cross_validate(training, letters_share)
    estimate = estimate_gate(held_out, catalog.config.max_error)
    rows = np.arange(len(training.texts))
    head = fit_full(training, rows, letters_share)
    parts = _shared_parts(training) | {FULL: _pack(head, estimate.coefficients, letters_share=letters_share)}
    if len(held_out.quick_right) and training.words.size:
        quick = fit_quick(training, rows, head, letters_share)
        parts[QUICK] = _pack_quick(training, quick, *estimate_quick(held_out, estimate))
    return FittedFuzzy(parts, estimate.cutoff, estimate.fallback_rate)


def _fit_with_traffic(
    catalog: Catalog, training: TrainingSet, rows: Sequence[Row], encoder: Encoder, embed: Embed
) -> FittedFuzzy:
    letters_share = letters_share_for(catalog, training)
    encoded, prior = training.encode(rows, encoder, embed, letters_share), fit_posterior(training, letters_share)
    fit = fit_traffic(training, prior, rows, encoded)
    cutoff = choose_cutoff(ScoredRows(fit.confidence, fit.right, fit.independent_share), catalog.config.max_error)
    parts = _shared_parts(training) | _traffic_parts(fit, encoded, letters_share)
    if has_quick_head(training):
        every_row = np.arange(len(training.texts))
        tokens = encoder.tokenize([matched_text(row.full_text, encoder) for row in rows])
        quick, words = fit_quick(training, every_row, prior.head, letters_share), training.features.words(tokens)
        examples = training.examples(training.neighbour_rows(every_row), quick=True)
        ranking = rank(quick.scores(training.features.quick(words, tokens)), examples, words)
        estimate = estimate_quick_on_traffic(ranking.confidence_inputs, ranking.scenes[:, 0] == fit.labels, cutoff)
        parts[QUICK] = _pack_quick(training, quick, *estimate)
    return FittedFuzzy(parts, cutoff, float(np.mean(fit.confidence < cutoff)), len(rows))


def _traffic_parts(fit: TrafficFit, encoded: Encoded, letters_share: float) -> dict[str, bytes]:
    return {
        FULL: _pack(fit.head, fit.coefficients, letters_share=letters_share),
        LABELLED: pack_arrays(labels=fit.labels, vectors=encoded.embeddings.astype(np.float16)),
    }


def _examples(catalog: Catalog) -> list[tuple[str, str]]:
    """Return the scene and the text of each example. A scene with nothing else to match has its description as one."""
    examples = {(row.scene, row.full_text) for row in catalog.rows()}
    examples.update(generated_in_use(catalog))
    for scene in catalog.scenes:
        if scene.matches_text(catalog.config.rules) and not (scene.examples or scene.keywords or scene.patterns):
            examples.add((scene.name, scene.description))
    return sorted({(scene, read_text(text)) for scene, text in examples if text and scene and scene in catalog.by_name})


def _nearest_example_parts(catalog: Catalog, examples: list[tuple[str, str]], embed: Embed) -> dict[str, bytes]:
    written = {(scene.name, read_text(text)) for scene in catalog.scenes for text in scene.examples}
    scenes, starts = np.unique([scene for scene, _ in examples], return_index=True)
    quotable = [text if (scene, text) in written else None for scene, text in examples]
    parts = {NAMES: orjson.dumps([scenes.tolist(), quotable])}
    if examples:
        vectors = unit(embed([text for _, text in examples])).astype(np.float16)
        parts[EXAMPLES] = pack_arrays(vectors=vectors, starts=[*starts, len(examples)])
    return parts


def _quotable_texts(training: TrainingSet) -> list[str | None]:
    """Return the text of each of `all_examples`, or None for a learned row: a request must never be quoted."""
    rows = training.neighbour_rows(np.arange(len(training.texts)))
    return [None if training.origins[row] == LEARNED else training.texts[row] for row in rows]


def _shared_parts(training: TrainingSet) -> dict[str, bytes]:
    examples, features = training.all_examples, training.features
    statistics = {key: getattr(features, name) for name, key in FEATURE_KEYS.items()}
    long_text = isinstance(features, LongTextFeatures)
    return {
        NAMES: orjson.dumps([training.scenes, _quotable_texts(training)]),
        EXAMPLES: pack_arrays(**vars(examples) | {"vectors": examples.vectors.astype(np.float16)}),
        FEATURES: pack_arrays(shape=features.table.shape, long_text=long_text, **statistics),
        # A part of its own: it is large, read in place, and the same in every bundle of this encoder.
        TOKENS: features.table.tobytes(),
    }


def _pack(head: Head, coefficients: Numbers, **more: object) -> bytes:
    landmarks = head.landmarks.astype(np.float16)
    return pack_arrays(landmarks=landmarks, weights=head.weights, calibration=coefficients, **more)


def _pack_quick(training: TrainingSet, head: Head, coefficients: Numbers, unsure: Numbers) -> bytes:
    examples = training.words[training.neighbour_rows(np.arange(len(training.texts)))]
    return _pack(head, coefficients, unsure=unsure, examples=examples.astype(np.float16))
