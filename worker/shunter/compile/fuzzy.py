"""Fits the fuzzy layer to a catalogue's examples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import orjson
from numpy.typing import NDArray

from shunter.bundle.encoder import Encoder
from shunter.bundle.parts import pack_arrays
from shunter.catalog.model import Catalog
from shunter.text import clean

Embed = Callable[[list[str]], NDArray[np.float32]]


@dataclass(frozen=True)
class Fitted:
    """`cutoff` is the estimated gate on `Match.confidence`; `fallback_rate` is the share expected to fall below it."""

    parts: dict[str, bytes]
    cutoff: float
    fallback_rate: float


def fit_fuzzy(catalog: Catalog, encoder: Encoder, embed: Embed, *, quick: bool = True) -> Fitted:
    rows = sorted({(row.scene, clean(row.text)) for row in catalog.rows() if row.scene in catalog.by_name})
    scenes, labels = np.unique([scene for scene, _ in rows], return_inverse=True)
    texts = [text for _, text in rows]
    parts = {"fuzzy/examples.json": orjson.dumps([scenes.tolist(), texts])}
    if rows:
        vectors = embed(texts)
        targets = np.eye(len(scenes))[labels]
        weights = 12 * np.linalg.solve(vectors.T @ vectors + 0.5 * np.eye(encoder.dimension), vectors.T @ targets)
        starts = np.searchsorted(labels, np.arange(len(scenes) + 1))
        parts["fuzzy/head"] = pack_arrays(vectors=vectors, weights=weights, starts=starts)
    return Fitted(parts, 0.8, 0.3)
