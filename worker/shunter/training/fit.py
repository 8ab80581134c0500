"""Fits the fuzzy layer to a catalogue."""

from dataclasses import dataclass

import numpy as np
import orjson

from shunter.bundle.parts import pack_arrays
from shunter.catalog.model import Catalog, FixedGate
from shunter.encoders.runtime import Encoder
from shunter.layers.fuzzy.features import Indices, unit
from shunter.layers.fuzzy.head import Head, Numbers
from shunter.layers.fuzzy.matcher import EXAMPLES, FEATURE_KEYS, FEATURES, FULL, NAMES, QUICK, TOKENS
from shunter.text import clean
from shunter.training.cross_validation import HeldOutScores, cross_validate
from shunter.training.estimate import estimate_gate, estimate_quick
from shunter.training.fit_heads import choose_letters_share, fit_full, fit_quick
from shunter.training.training_set import Embed, TrainingSet, build_training_set
from shunter.training.tuned_model import load_held_out


@dataclass(frozen=True)
class FittedFuzzy:
    """The fuzzy layer's bundle parts, its estimated cut-off, and the share of requests expected below that."""

    parts: dict[str, bytes]
    cutoff: float
    fallback_rate: float


def fit_fuzzy(catalog: Catalog, encoder: Encoder, embed: Embed) -> FittedFuzzy:
    """Fit the fuzzy layer. `embed` returns the encoder's vectors, usually from a cache."""
    described = any(scene.description for scene in catalog.scenes)
    if isinstance(catalog.config.gate, FixedGate) or not (described or _examples(catalog)):
        return FittedFuzzy(_nearest_example_parts(catalog, embed), cutoff=1.0, fallback_rate=1.0)

    training = build_training_set(catalog, encoder, embed)
    letters_share, held_out = _held_out_scores(catalog, training)
    estimate = estimate_gate(held_out, catalog.config.max_error)

    rows = np.arange(len(training.texts))
    neighbour_rows = training.neighbour_rows(rows)
    head = fit_full(training, rows, letters_share)
    parts = _shared_parts(training, neighbour_rows) | {
        FULL: _pack(head, estimate.coefficients, letters_share=letters_share)
    }
    if len(held_out.quick_right):
        coefficients, unsure = estimate_quick(held_out, estimate)
        head = fit_quick(training, rows, head, letters_share)
        parts[QUICK] = _pack(
            head, coefficients, unsure=unsure, examples=training.words[neighbour_rows].astype(np.float16)
        )
    return FittedFuzzy(parts, estimate.cutoff, estimate.fallback_rate)


def _held_out_scores(catalog: Catalog, training: TrainingSet) -> tuple[float, HeldOutScores]:
    """Return the share of character n-grams and the held-out scores.

    A tuned encoder has seen every example, which would bias cross-validation, so the scores that tuning saved are used.
    """
    if saved := load_held_out(catalog):
        return saved
    letters_share = choose_letters_share(training)
    return letters_share, cross_validate(training, letters_share)


def _examples(catalog: Catalog) -> list[tuple[str, str]]:
    return sorted(
        {(row.scene, clean(row.text)) for row in catalog.rows() if row.scene and row.scene in catalog.by_name}
    )


def _nearest_example_parts(catalog: Catalog, embed: Embed) -> dict[str, bytes]:
    examples = _examples(catalog)
    texts = [text for _, text in examples]
    scenes, starts = np.unique([scene for scene, _ in examples], return_index=True)
    parts = {NAMES: orjson.dumps([scenes.tolist(), texts])}
    if examples:
        parts[EXAMPLES] = pack_arrays(vectors=unit(embed(texts)).astype(np.float16), starts=[*starts, len(texts)])
    return parts


def _shared_parts(training: TrainingSet, neighbour_rows: Indices) -> dict[str, bytes]:
    examples, features = training.examples(neighbour_rows), training.features
    table = features.table
    return {
        NAMES: orjson.dumps([training.scenes, [training.texts[row] for row in neighbour_rows]]),
        EXAMPLES: pack_arrays(**vars(examples) | {"vectors": examples.vectors.astype(np.float16)}),
        FEATURES: pack_arrays(
            shape=table.shape, **{key: getattr(features, field) for field, key in FEATURE_KEYS.items()}
        ),
        # A part of its own: it is large, read in place, and the same in every bundle of this encoder.
        TOKENS: table.tobytes(),
    }


def _pack(head: Head, coefficients: Numbers, **more: object) -> bytes:
    landmarks = head.landmarks.astype(np.float16)
    return pack_arrays(landmarks=landmarks, weights=head.weights, calibration=coefficients, **more)
