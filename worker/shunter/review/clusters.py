"""Reviewing the requests that the router was unsure of in clusters, so that a person can decide on many at once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shunter.catalog.files import locked
from shunter.catalog.labels import OUT_OF_SCOPE
from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.readable import readable_catalog, readable_part
from shunter.encoders.vector_store import VectorStore, example_vectors
from shunter.labels.key import example_scenes, key_of, request_key
from shunter.labels.label import Label, given_now
from shunter.labels.provenance import CLARIFIED, CORRECTION, EXAMPLE, FALLBACK, LLM
from shunter.labels.store import open_store
from shunter.learning.revision import Revision, prepared, revise
from shunter.origin import joined
from shunter.reading.message import read_message
from shunter.review.sheets.writing import Cells, write_columns
from shunter.settings import Settings
from shunter.text import clean, is_blank, printable
from shunter.transport.traffic_sample import TrafficSample

# Enough neighbours to estimate how dense a region is, and to find an example among nearby rejects.
NEIGHBOURS = 20


@dataclass(frozen=True, slots=True)
class DistinctRequest:
    """A request, and how often it was seen. Its `label` is its last correction, or else the LLM's last verdict."""

    label: Label
    count: int

    @property
    def text(self) -> str:
        """What the router reads of it, on one line."""
        return printable(read_message(self.label.text, self.label.subject).text)

    @property
    def suggested(self) -> str:
        """The scene that its label names, or nothing if it only fell back."""
        return printable(self.label.scene or OUT_OF_SCOPE) if self.label.uses.is_answer else ""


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


def collect_requests(catalog: Catalog, inbox: TrafficSample, settings: Settings) -> list[DistinctRequest]:
    """Move the sample from Redis to this machine, and return the unsure requests that wait and are no examples."""
    store = open_store(catalog.folder, settings)
    arrived = inbox.read()
    store.put(arrived)
    inbox.forget(arrived)
    unsure = [label for label in store.waiting() if label.source in (FALLBACK, LLM, CLARIFIED, CORRECTION)]
    return distinct_requests(unsure, catalog)


def distinct_requests(labels: Sequence[Label], catalog: Catalog) -> list[DistinctRequest]:
    """Return each request once, masked, unless it is an example."""
    examples = example_scenes(catalog)
    repeats = defaultdict(list)
    for label in prepared(labels, catalog):
        if request_key(label) not in examples and not is_blank(label.full_text):
            repeats[key_of(label)].append(label)
    return [_distinct_request(same) for same in repeats.values()]


def _distinct_request(repeats: Sequence[Label]) -> DistinctRequest:
    """Return one request for its repeats. It has all their origins, so that `forget` finds it by any of them."""
    label = max(reversed(repeats), key=_weight)
    origin = joined(*(repeat.origin for repeat in repeats))
    return DistinctRequest(label.model_copy(update={"origin": origin}), len(repeats))


def _weight(label: Label) -> tuple[bool, bool]:
    return label.uses.by_person, label.uses.is_answer


def accept_as_examples(folder: Path, labels: Sequence[Label], settings: Settings) -> Revision:
    """Add each request to its scene's examples, or to the rejects. A scene that does not exist is made."""
    examples = given_now(label.model_copy(update={"source": EXAMPLE}) for label in labels)
    with locked(folder):
        revision = revise(folder, examples, settings)
        revision.save()
    return revision


def export_clusters(path: Path, clusters: Sequence[Cluster], catalog: Catalog) -> None:
    """Write a sheet with a row for each member of each cluster."""
    rows = [(number, one, member) for number, one in enumerate(clusters, 1) for member in one.members]
    columns: dict[str, Cells] = {
        "cluster": [number for number, _, _ in rows],
        "size": [one.size for _, one, _ in rows],
        "nearest": [one.nearest or "" for _, one, _ in rows],
        "similarity": [one.similarity for _, one, _ in rows],
        "count": [member.count for _, _, member in rows],
        "source": [member.label.source for _, _, member in rows],
        "suggested": [member.suggested for _, _, member in rows],
        "subject": [printable(member.label.subject or "") for _, _, member in rows],
        "scene": [""] * len(rows),
        "text": [printable(read_message(member.label.text, member.label.subject).body) for _, _, member in rows],
    }
    write_columns(path, columns, catalog, optional=["subject"])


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
    counts: Counter[str] = Counter()
    for text, request in zip(texts, requests, strict=True):
        counts[text] += request.count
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
