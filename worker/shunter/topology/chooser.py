"""Choose the topology of a code request."""

from collections.abc import Callable

import numpy as np

from shunter.bundle.parts import Parts, unpack_arrays
from shunter.catalog.model import Catalog
from shunter.encoders.runtime import Encoder
from shunter.errors import InvalidMessage
from shunter.messages import ComplexityVector, Topology
from shunter.text import printable
from shunter.topology.code_index import CodeIndex, Scores
from shunter.topology.llm_search import AskLlm
from shunter.topology.query import read_query
from shunter.topology.search import Retrieval, Search
from shunter.topology.selector import choose_by_rule, choose_by_weights
from shunter.topology.size_features import size_features, wording_features
from shunter.topology.vector import divide, measure
from shunter.topology.weights import default_weights
from shunter.topology.weights_v1 import read_weights

# The names of a repository's parts in a bundle. VECTORS is there only if embeddings are on.
INDEX, VECTORS, WEIGHTS = "repos/{}/index.npz", "repos/{}/vectors.npz", "repos/{}/weights.json"


class TopologyChooser:
    """Chooses topologies from the repository indexes in a bundle."""

    def __init__(self, parts: Parts, catalog: Catalog, encoder: Encoder) -> None:
        self._config = catalog.config.selector
        repos = [repo for repo in catalog.config.repos if INDEX.format(repo) in parts]
        self._searches = {repo: open_search(parts, repo, catalog, encoder) for repo in repos}
        self._weights = {repo: read_weights(parts[WEIGHTS.format(repo)]) for repo in repos}

    def choose(self, text: str, repo: str | None, ask_llm: AskLlm | None = None) -> Topology:
        """Return the topology for `text`. Raises InvalidMessage if the bundle has no index of `repo`."""
        if repo is None:
            return self._choose_by_wording(text)
        if repo not in self._searches:
            known = ", ".join(self._searches) or "none"
            raise InvalidMessage(f"no repository is named {printable(repo, 80)!r}; the known ones are: {known}")
        index = self._searches[repo].index
        found = self._searches[repo].retrieve(text, self._weights[repo].ranking, ask_llm)
        vector = measure_retrieval(index, found)
        choice = choose_by_rule(found.query, found, self._config) or choose_by_weights(
            size_features(found, vector), self._weights[repo], self._config
        )
        groups, shape = divide(index, found.ranked)
        return Topology(
            name=choice.name,
            confidence=choice.confidence,
            vector=vector,
            files=tuple(index.paths[file] for file in found.ranked),
            why=choice.why,
            groups=tuple(tuple(index.paths[file] for file in group) for group in groups),
            shape=shape,
        )

    def _choose_by_wording(self, text: str) -> Topology:
        query = read_query(text, None)
        choice = choose_by_rule(query, None, self._config) or choose_by_weights(
            wording_features(query), default_weights(), self._config
        )
        why = f"{choice.why} No repository was named, so only the wording counts."
        return Topology(choice.name, choice.confidence, ComplexityVector(), (), why)


def open_search(parts: Parts, repo: str, catalog: Catalog, encoder: Encoder) -> Search:
    """Return a search over the index of `repo` in the bundle's parts."""
    packed = parts.get(VECTORS.format(repo))
    similarity = _similarity(packed, encoder) if packed else None
    return Search(CodeIndex.unpack(parts[INDEX.format(repo)]), catalog.config.selector, similarity)


def measure_retrieval(index: CodeIndex, found: Retrieval) -> ComplexityVector:
    """Return the complexity vector of the relevant files that a search found."""
    symbols = [symbol for mention in found.query.mentions for symbol in mention.symbols]
    return measure(index, found.ranked[: found.relevant], symbols)


def _similarity(packed: bytes, encoder: Encoder) -> Callable[[str], Scores]:
    """Return a function that scores a text against each symbol's embedding.

    Both vectors hold whole numbers up to 127, so float32 sums are exact and every machine ranks alike.
    """
    vectors = unpack_arrays(packed)["vectors"].astype(np.float32)
    return lambda text: vectors @ np.rint(127 * encoder.encode([text])[0])
