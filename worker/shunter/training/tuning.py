"""Fine-tunes a catalogue's encoder, and keeps the result only if held-out examples score better."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shunter.catalog.model import Catalog, FixedGate
from shunter.encoders.prepare import encoder_source, load_reference, prepare_encoder
from shunter.encoders.protocol import Vectors
from shunter.encoders.readable import readable_catalog
from shunter.encoders.tuned import untuned
from shunter.encoders.vector_store import example_vectors
from shunter.errors import CatalogError
from shunter.progress import progress
from shunter.settings import Settings
from shunter.training.cross_validation import IN_SCOPE, QUICK_TIER_ROWS, HeldOutScores, score_fold, single_fold
from shunter.training.estimate import average_precision
from shunter.training.fit_heads import choose_letters_share
from shunter.training.training_set import Embed, build_training_set
from shunter.training.tuned_model import save_tuned

log = logging.getLogger(__name__)

# A sixth is held out, and fewer than ten rows can show no improvement.
_FEWEST_EXAMPLES = 60
# A smaller gain in average precision does not justify keeping a second model.
_LEAST_GAIN = 0.002
_EPOCHS = 4
# These bound the time: a large catalogue gets fewer epochs.
_MOST_STEPS, _MOST_CLOSING_STEPS = 400, 200
_TEXTS_PER_CALL = 256


@dataclass(frozen=True)
class TuningScores:
    """Top-1 accuracy and average precision. The latter also measures how well confidence ranks right above wrong."""

    top1: float
    precision: float

    @classmethod
    def of(cls, held_out: HeldOutScores) -> "TuningScores":
        return cls(float(held_out.right[held_out.kinds == IN_SCOPE].mean()), average_precision(held_out))

    def beat(self, other: "TuningScores") -> bool:
        return self.top1 >= other.top1 and self.precision >= other.precision + _LEAST_GAIN


@dataclass(frozen=True)
class TuningResult:
    """The number of held-out examples, their scores, and the tuned model's `folder` if it was kept."""

    held_out: int
    before: TuningScores
    after: TuningScores
    folder: Path | None


def tune(catalog: Catalog, settings: Settings) -> TuningResult:
    """Fine-tune the encoder. It starts from the untuned one, since an earlier tuning saw the held-out examples."""
    _check(catalog)
    from shunter.training.gradient_descent import train

    encoder = prepare_encoder(untuned(catalog), settings)
    embed = example_vectors(catalog, encoder, settings).embed
    training = build_training_set(readable_catalog(catalog, encoder), encoder, embed)
    fold, letters_share = single_fold(training), choose_letters_share(training)
    count = int(np.sum(fold.kinds == IN_SCOPE))
    if not count:
        raise CatalogError("tuning has no example to hold out; give each scene five or more that differ")
    before = TuningScores.of(score_fold(training, fold, letters_share, quick=False))

    log.info(f"Tuning with {count:,} examples held out. This takes minutes.")
    model = load_reference(encoder_source(untuned(catalog))).to(catalog.config.device)
    train(model, training, fold.fitted, _EPOCHS, _MOST_STEPS)
    training = training.embedded_by(_embedder(model))
    held_out = score_fold(training, fold, letters_share, quick=count >= QUICK_TIER_ROWS)
    after = TuningScores.of(held_out)
    if not after.beat(before):
        return TuningResult(count, before, after, None)

    log.info("They improved. Tuning on them too.")
    unseen = np.setdiff1d(np.arange(len(training.texts)), fold.fitted)
    # The held-out rows get several epochs, and the others one more so that the model does not forget them.
    train(model, training, np.concatenate([fold.fitted, np.tile(unseen, _EPOCHS - 1)]), 1, _MOST_CLOSING_STEPS)
    return TuningResult(count, before, after, save_tuned(catalog, model, held_out, letters_share))


def _check(catalog: Catalog) -> None:
    if isinstance(catalog.config.gate, FixedGate):
        raise CatalogError(
            "tuning moves every similarity, so a fixed threshold and margin would no longer mean the same; "
            "set `gate: calibrated` in catalog.yaml first"
        )
    sizes = [len(set(scene.examples)) for scene in catalog.scenes if scene.examples]
    if len(sizes) < 2:
        raise CatalogError("tuning teaches the encoder to tell scenes apart; give at least two scenes examples")
    if sum(sizes) < _FEWEST_EXAMPLES:
        raise CatalogError(
            f"{sum(sizes)} examples are too few to tell whether tuning helps; it needs {_FEWEST_EXAMPLES}. "
            "The catalogue routes without it."
        )


def _embedder(model: Any) -> Embed:
    def embed(texts: list[str]) -> Vectors:
        order = np.argsort([len(text) for text in texts])
        calls = np.array_split(order, -(-len(texts) // _TEXTS_PER_CALL))
        found = [model.encode([texts[row] for row in rows]) for rows in progress(calls, "Embedding")]
        vectors: Vectors = np.concatenate(found)[np.argsort(order)]
        return vectors

    return embed
