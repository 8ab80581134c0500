"""Choose the topology of a code request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shunter.bundle.parts import Parts, unpack_arrays
from shunter.catalog.model import Catalog, Config
from shunter.encoders.protocol import Encoder
from shunter.errors import InvalidMessage
from shunter.kinds.classifier import PURPOSES, Classifier
from shunter.llm.chat import AskLlm
from shunter.messages import ComplexityVector, Topology, TopologyName
from shunter.text import printable
from shunter.topology.code_index import CodeIndex
from shunter.topology.inverted_index import Scores
from shunter.topology.query import read_query
from shunter.topology.search import Retrieval, Search
from shunter.topology.size_choice import Selector
from shunter.topology.vector import divide, measure
from shunter.topology.weights import Weights, default_weights, read_weights

# The names of a repository's parts in a bundle. VECTORS needs embeddings to be on, and COMMIT a git clone.
INDEX, VECTORS, WEIGHTS = "repos/{}/index.npz", "repos/{}/vectors.npz", "repos/{}/weights.json"
COMMIT = "repos/{}/commit.txt"
# A fitted probability is never reported as certain, either way.
_CONFIDENCE_RANGE = (0.001, 0.999)


@dataclass(frozen=True, slots=True)
class _Repository:
    search: Search
    weights: Weights
    commit: str | None


class TopologyChooser:
    """Chooses topologies from the repository indexes in a bundle."""

    def __init__(self, parts: Parts, catalog: Catalog, encoder: Encoder) -> None:
        self._catalog = catalog
        self._encoder = encoder
        # Only this part is kept, so that the rest of a bundle can be freed.
        self._parts = {PURPOSES: parts[PURPOSES]} if PURPOSES in parts else {}
        self._repos = {
            repo: self._open(parts, repo, read_weights(parts[WEIGHTS.format(repo)]))
            for repo in catalog.config.repos
            if INDEX.format(repo) in parts
        }

    @cached_property
    def _classifier(self) -> Classifier:
        """Opened on first use, since most catalogues get no code request."""
        return Classifier(PURPOSES, self._parts, self._catalog.config, self._encoder)

    def replace_index(self, repo: str, parts: Parts) -> str | None:
        """Search the index in `parts` from now on, with the bundle's weights, and return its commit."""
        self._repos[repo] = self._open(parts, repo, self._repos[repo].weights)
        return self._repos[repo].commit

    def choose(
        self,
        text: str,
        repo: str | None,
        ask_llm: AskLlm | None = None,
        wanted: TopologyName | None = None,
        ceiling: TopologyName | None = None,
    ) -> Topology:
        """Return the topology for `text`: `wanted` if that is given, and none above `ceiling`.

        Raises InvalidMessage if the bundle has no index of `repo`.
        """
        config = self._catalog.config
        if repo is None:
            found = Retrieval(read_query(text, None, self._classifier, ask_llm))
            choice = Selector(found, 0, default_weights(), config).choose(wanted, ceiling)
            why = f"{choice.why} No repository was named, so only the wording counts."
            return Topology(choice.name, _reported(choice.confidence), ComplexityVector(), (), why, ceiling=ceiling)
        if repo not in self._repos:
            known = ", ".join(self._repos) or "none"
            raise InvalidMessage(f"no repository is named {printable(repo, 80)!r}; the known ones are: {known}")
        repository = self._repos[repo]
        search, weights = repository.search, repository.weights
        found = search.rank(search.with_history(search.match(text, ask_llm), weights.changed), weights.ranking)
        return replace(topology_of(search.index, found, weights, config, wanted, ceiling), commit=repository.commit)

    def _open(self, parts: Parts, repo: str, weights: Weights) -> _Repository:
        commit = parts.get(COMMIT.format(repo), b"").decode() or None
        return _Repository(open_search(parts, repo, self._catalog, self._encoder, self._classifier), weights, commit)


def topology_of(
    index: CodeIndex,
    found: Retrieval,
    weights: Weights,
    config: Config,
    wanted: TopologyName | None = None,
    ceiling: TopologyName | None = None,
) -> Topology:
    """Return the topology for the result of a search."""
    vector = measure_retrieval(index, found)
    groups, shape = divide(index, found.ranked)
    choice = Selector(found, len(groups), weights, config).choose(wanted, ceiling)
    return Topology(
        name=choice.name,
        confidence=_reported(choice.confidence),
        vector=vector,
        files=tuple(index.paths[file] for file in found.ranked),
        why=choice.why,
        groups=tuple(tuple(index.paths[file] for file in group) for group in groups),
        shape=shape,
        settled=found.settled,
        ceiling=ceiling,
    )


def open_search(parts: Parts, repo: str, catalog: Catalog, encoder: Encoder, classifier: Classifier) -> Search:
    """Return a search over the index of `repo` in the bundle's parts."""
    packed = parts.get(VECTORS.format(repo))
    similarity = _similarity(packed, encoder) if packed else None
    return Search(CodeIndex.unpack(parts[INDEX.format(repo)]), catalog.config.selector, classifier, similarity)


def measure_retrieval(index: CodeIndex, found: Retrieval) -> ComplexityVector:
    """Return the complexity vector of the relevant files that a search found."""
    symbols = [symbol for mention in found.query.mentions for symbol in mention.symbols]
    return measure(index, found.ranked[: found.relevant], symbols)


def _reported(confidence: float) -> float:
    return round(float(np.clip(confidence, *_CONFIDENCE_RANGE)), 3)


def _similarity(packed: bytes, encoder: Encoder) -> Callable[[str], Scores] | None:
    """Return a function that scores a text against each symbol's embedding, or None if another encoder made those.

    Both vectors hold whole numbers up to 127, so float32 sums are exact and every machine ranks alike.
    """
    arrays = unpack_arrays(packed)
    if str(arrays.get("encoder", encoder.id)) != encoder.id:
        return None
    vectors = arrays["vectors"].astype(np.float32)
    return lambda text: vectors @ np.rint(127 * encoder.encode([text])[0])
