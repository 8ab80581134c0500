"""Fits the fuzzy layer to a catalogue."""

from dataclasses import dataclass

import numpy as np
import orjson

from shunter.bundle.parts import pack_arrays
from shunter.catalog.model import Catalog, FixedGate
from shunter.encoders.runtime import Encoder
from shunter.layers.fuzzy.features import Indices, unit
from shunter.layers.fuzzy.head import Head, Numbers
from shunter.layers.fuzzy.matcher import EXAMPLES, FEATURES, FULL, NAMES, QUICK, TOKENS
from shunter.text import clean
from shunter.training.cross_validation import HeldOutScores, cross_validate
from shunter.training.estimate import estimate_gate, estimate_quick
from shunter.training.fit_heads import choose_letters_share, fit_full, fit_quick
from shunter.training.training_set import Embed, TrainingSet, build_training_set
from shunter.training.tuned_model import load_trials


@dataclass(frozen=True)
class FittedFuzzy:
    """`cutoff` is the estimated gate on a match's confidence, and `fallback_rate` the share expected below it."""

    parts: dict[str, bytes]
    cutoff: float
    fallback_rate: float


def fit_fuzzy(catalog: Catalog, encoder: Encoder, embed: Embed) -> FittedFuzzy:
    described = any(scene.description for scene in catalog.scenes)
    if isinstance(catalog.config.gate, FixedGate) or not (described or _examples(catalog)):
        return FittedFuzzy(_nearest_example_parts(catalog, embed), cutoff=1.0, fallback_rate=1.0)

    sample = build_training_set(catalog, encoder, embed)
    letters_share, trials = _try_out(catalog, sample)
    estimate = estimate_gate(trials, catalog.config.max_error)

    rows = np.arange(len(sample.texts))
    shown = sample.shown(rows)
    head = fit_full(sample, rows, letters_share)
    parts = _sample_parts(sample, shown) | {FULL: _pack(head, estimate.calibration, letters_share=letters_share)}
    if len(trials.quick_right):
        calibration, unsure = estimate_quick(trials, estimate)
        head = fit_quick(sample, rows, head, letters_share)
        parts[QUICK] = _pack(head, calibration, unsure=unsure, examples=sample.words[shown].astype(np.float16))
    return FittedFuzzy(parts, estimate.cutoff, estimate.fallback_rate)


def _try_out(catalog: Catalog, sample: TrainingSet) -> tuple[float, HeldOutScores]:
    """A tuned encoder has seen every example, so cross-validation would flatter it. Tuning left trials of its own."""
    if saved := load_trials(catalog):
        return saved
    letters_share = choose_letters_share(sample)
    return letters_share, cross_validate(sample, letters_share)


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


def _sample_parts(sample: TrainingSet, shown: Indices) -> dict[str, bytes]:
    examples, features = sample.examples(shown), dict(vars(sample.features))
    table = features.pop("table")
    return {
        NAMES: orjson.dumps([sample.scenes, [sample.texts[row] for row in shown]]),
        EXAMPLES: pack_arrays(**vars(examples) | {"vectors": examples.vectors.astype(np.float16)}),
        FEATURES: pack_arrays(shape=table.shape, **features),
        # A part of its own: it is large, read in place, and the same in every bundle of this encoder.
        TOKENS: table.tobytes(),
    }


def _pack(head: Head, calibration: Numbers, **more: object) -> bytes:
    landmarks = head.landmarks.astype(np.float16)
    return pack_arrays(landmarks=landmarks, weights=head.weights, calibration=calibration, **more)
