"""Requests that say much the same, grouped so that one choice settles them all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.runtime import Encoder, Vectors
from shunter.encoders.vector_store import VectorStore, example_vectors
from shunter.learning.review_queue import DistinctRequest
from shunter.settings import Settings
from shunter.text import clean

# Enough to tell a request in a crowd from a lone one, and to get past the rejects around a scene's example.
NEIGHBOURS = 20


@dataclass(frozen=True, slots=True)
class Cluster:
    """The most typical member comes first. `similarity` is that of the nearest example of the scene `nearest`."""

    members: tuple[DistinctRequest, ...]
    nearest: str | None
    similarity: float | None

    @property
    def size(self) -> int:
        return sum(member.count for member in self.members)


def cluster(
    sightings: Sequence[DistinctRequest], catalog: Catalog, settings: Settings, similarity: float
) -> list[Cluster]:
    """Largest first. Every member is within `similarity` of its cluster's first, so a cluster cannot drift."""
    encoder = prepare_encoder(catalog, settings)
    traffic = VectorStore(settings).collection("traffic", str(catalog.folder.resolve()), encoder)
    texts = [clean(sighting.text) for sighting in sightings]
    traffic.keep_only(texts)
    if not texts:
        return []
    vectors = traffic.embed(texts)
    counts = Counter({text: sighting.count for text, sighting in zip(texts, sightings, strict=True)})
    crowds = [
        sum(counts[text] * score for text, score in neighbours if score >= similarity)
        for neighbours in traffic.nearest(vectors, NEIGHBOURS)
    ]
    groups = _group(vectors, sorted(range(len(texts)), key=lambda place: -crowds[place]), similarity)
    centres = np.array([vectors[group].mean(axis=0) for group in groups])
    nearest = _nearest_scenes(centres / np.linalg.norm(centres, axis=1, keepdims=True), catalog, encoder, settings)
    found = [
        Cluster(tuple(sightings[place] for place in group), *scene)
        for group, scene in zip(groups, nearest, strict=True)
    ]
    return sorted(found, key=lambda one: -one.size)


def _group(vectors: Vectors, order: list[int], similarity: float) -> list[list[int]]:
    """In `order`, a vector that is close to no leader becomes one. Then each joins its closest leader."""
    covered = np.zeros(len(vectors), bool)
    closeness = np.full(len(vectors), -1.0)
    leaders = np.arange(len(vectors))
    for place in order:
        if not covered[place]:
            scores = vectors @ vectors[place]
            covered |= scores >= similarity
            leaders[scores > closeness] = place
            closeness = np.maximum(closeness, scores)
    groups: dict[int, list[int]] = {}
    for place in np.argsort(-closeness, kind="stable").tolist():
        groups.setdefault(leaders[place], []).append(place)
    return list(groups.values())


def _nearest_scenes(
    centres: Vectors, catalog: Catalog, encoder: Encoder, settings: Settings
) -> list[tuple[str | None, float | None]]:
    scenes = {clean(row.text): row.scene for row in catalog.rows() if row.scene}
    collection = example_vectors(catalog, encoder, settings)
    collection.embed(list(scenes))
    return [
        next(((scenes[text], round(score, 2)) for text, score in neighbours if text in scenes), (None, None))
        for neighbours in collection.nearest(centres, NEIGHBOURS)
    ]
