"""Grouping similar requests, so that a reviewer can label a whole group at once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.readable import readable_catalog, readable_part
from shunter.encoders.vector_store import VectorStore, example_vectors
from shunter.learning.review_queue import DistinctRequest
from shunter.settings import Settings
from shunter.text import clean

# Enough neighbours to estimate how dense a region is, and to find an example among nearby rejects.
NEIGHBOURS = 20


@dataclass(frozen=True, slots=True)
class Cluster:
    """Similar requests, the most typical first.

    `nearest` is the scene of the example closest to the cluster's centre, and `similarity` is how close that is.
    """

    members: tuple[DistinctRequest, ...]
    nearest: str | None
    similarity: float | None

    @property
    def size(self) -> int:
        return sum(member.count for member in self.members)


def cluster(
    requests: Sequence[DistinctRequest], catalog: Catalog, settings: Settings, similarity: float
) -> list[Cluster]:
    """Return clusters of the requests, largest first. Each member is within `similarity` of its cluster's first.

    A request that the encoder cannot read is like no other, so it is a cluster of its own.
    """
    encoder = prepare_encoder(catalog, settings)
    readable = {request.text for request in requests if readable_part(clean(request.text), encoder)}
    alone = [Cluster((request,), None, None) for request in requests if request.text not in readable]
    requests = [request for request in requests if request.text in readable]
    traffic = VectorStore(settings).collection("traffic", str(catalog.folder.resolve()), encoder)
    texts = [clean(request.text) for request in requests]
    traffic.keep_only(texts)
    if not texts:
        return sorted(alone, key=lambda one: -one.size)
    vectors = traffic.embed(texts)
    counts = Counter({text: request.count for text, request in zip(texts, requests, strict=True)})
    densities = [
        sum(counts[text] * score for text, score in neighbours if score >= similarity)
        for neighbours in traffic.nearest(vectors, NEIGHBOURS)
    ]
    groups = _group(vectors, sorted(range(len(texts)), key=lambda index: -densities[index]), similarity)
    centres = np.array([vectors[group].mean(axis=0) for group in groups])
    nearest = _nearest_scenes(centres / np.linalg.norm(centres, axis=1, keepdims=True), catalog, encoder, settings)
    found = [
        Cluster(tuple(requests[index] for index in group), *scene) for group, scene in zip(groups, nearest, strict=True)
    ]
    return sorted(found + alone, key=lambda one: -one.size)


def _group(vectors: Vectors, order: list[int], similarity: float) -> list[list[int]]:
    """Return groups of indexes into `vectors`, by leader clustering.

    Taken in `order`, a vector that is close to no leader becomes a leader. Each vector then joins its closest leader.
    """
    covered = np.zeros(len(vectors), bool)
    closeness = np.full(len(vectors), -1.0)
    leaders = np.arange(len(vectors))
    for index in order:
        if not covered[index]:
            scores = vectors @ vectors[index]
            covered |= scores >= similarity
            leaders[scores > closeness] = index
            closeness = np.maximum(closeness, scores)
    groups: dict[int, list[int]] = {}
    for index in np.argsort(-closeness, kind="stable").tolist():
        groups.setdefault(leaders[index], []).append(index)
    return list(groups.values())


def _nearest_scenes(
    centres: Vectors, catalog: Catalog, encoder: Encoder, settings: Settings
) -> list[tuple[str | None, float | None]]:
    scenes = {clean(row.text): row.scene for row in readable_catalog(catalog, encoder).rows() if row.scene}
    collection = example_vectors(catalog, encoder, settings)
    collection.embed(list(scenes))
    return [
        next(((scenes[text], round(score, 2)) for text, score in neighbours if text in scenes), (None, None))
        for neighbours in collection.nearest(centres, NEIGHBOURS)
    ]
