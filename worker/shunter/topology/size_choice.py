"""Choose a topology: by the code graph where it shows a change's size, and otherwise by least expected cost."""

from dataclasses import dataclass
from math import log
from statistics import NormalDist

from shunter.catalog.model import Config
from shunter.errors import InvalidMessage
from shunter.messages import TopologyName
from shunter.text import counted, printable
from shunter.topology import request_patterns
from shunter.topology.costs import cost_matrix
from shunter.topology.inverted_index import Scores
from shunter.topology.search import MAX_FILES, Retrieval
from shunter.topology.size_features import FEW_WORDS, SizeFeatures
from shunter.topology.weights import SIZES, Weights, size_of

TOPOLOGIES: tuple[TopologyName, ...] = (*SIZES, "DEEPRESEARCH")
_SIZE_DESCRIPTIONS = ("a small edit to one file", "work for one specialist", "a wide change")


@dataclass(frozen=True, slots=True)
class Choice:
    name: TopologyName
    why: str
    confidence: float


class Selector:
    """Chooses the topology of one request, whose files a MULTIAGENT plan would divide into `groups` groups."""

    def __init__(self, found: Retrieval, features: SizeFeatures, groups: int, weights: Weights, config: Config) -> None:
        self._found, self._query, self._features = found, found.query, features
        self._groups, self._weights, self._config = groups, weights, config
        self._sizes: Scores = weights.probabilities(features)
        # Without a repository there is no best file, so the probability of a small change stands in for it.
        self._placed = found.placed if found.searched else float(self._sizes[0])

    def choose(self, wanted: TopologyName | None = None, ceiling: TopologyName | None = None) -> Choice:
        """Return the choice. `wanted` and `ceiling` are the request's `topology` and `max_topology`."""
        if unknown := {wanted, ceiling} - {None, *TOPOLOGIES}:
            raise InvalidMessage(f"{unknown.pop()!r} is not a topology; it must be one of: {', '.join(TOPOLOGIES)}")
        allowed = TOPOLOGIES[: TOPOLOGIES.index(ceiling or TOPOLOGIES[-1]) + 1]
        own = self._by_reach() or self._for_research() or self._for_question() or self._for_sweep() or self._by_cost()
        choice = own
        if wanted:
            confidence = own.confidence if wanted == own.name else self._probability(wanted)
            choice = Choice(wanted, f"The request asks for {wanted}.", confidence)
        if choice.name not in allowed:
            # A change is not wider for being hard to place, so research gives way to one agent that can search.
            name = allowed[:2][-1] if choice.name == "DEEPRESEARCH" else allowed[-1]
            why = f"{choice.why} That calls for {choice.name}, but `max_topology` is {ceiling}."
            choice = Choice(name, why, self._probability(name))
        return choice

    def _probability(self, name: TopologyName) -> float:
        """Return the probability that the request needs this topology."""
        if name == "DEEPRESEARCH":
            return 1 - self._placed
        if not self._found.settled or self._query.is_trivial:
            return float(self._sizes[SIZES.index(name)])
        # The number of files that really change is log-normal around the number that the graph shows.
        files = NormalDist(log(self._found.relevant), self._weights.reach_error)
        one, few = files.cdf(log(1.5)), files.cdf(log(self._config.selector.subagent_files + 0.5))
        if self._query.acts_on(request_patterns.MOVED_OR_REMOVED):
            one = 0
        return (one, few - one, 1 - few)[SIZES.index(name)]

    def _by_cost(self) -> Choice:
        expected = cost_matrix(self._config, self._groups) @ self._sizes
        size = int(expected.argmin())
        reasons = "; ".join(self._weights.reasons(self._features, size)[:3])
        why = (
            f"Starting here costs least: {expected[size]:,.0f} tokens expected, escalations included. "
            f"It is {self._sizes[size]:.0%} likely to be {_SIZE_DESCRIPTIONS[size]}{': ' * bool(reasons)}{reasons}."
        )
        return Choice(SIZES[size], why, float(self._sizes[size]))

    def _by_reach(self) -> Choice | None:
        """Return the topology for the number of files that the request and the code graph settle, if they do."""
        found, query = self._found, self._query
        if found.searched and query.missing:
            why = f"Retrieval found nothing firm: {_quoted(query.missing)} is not in the code."
            return Choice("DEEPRESEARCH", why, 1 - self._placed)
        count = f"{MAX_FILES} or more files" if found.relevant == MAX_FILES else counted(found.relevant, "file")
        if query.kind == "dependency" and query.asks_for_users:
            # Nothing is to change, so one agent can answer however many files there are.
            why = f"It is a question, and following the edges of {_quoted(query.target.text)} leads to {count}."
            return Choice("SUBAGENT", why, self._placed)
        if not found.settled or query.is_trivial:
            return None
        name = size_of(found.relevant, 1, self._config.selector)
        # Moving, replacing or taking out a definition is more than the line or two of a rename.
        if name == "FASTPATH" and query.acts_on(request_patterns.MOVED_OR_REMOVED):
            name = "SUBAGENT"
        if query.kind == "dependency":
            why = f"The change reaches every use of {_quoted(query.target.text)}, in {count}."
        else:
            why = f"It names {count}, or code in them."
        return Choice(name, why, self._probability(name))

    def _for_research(self) -> Choice | None:
        why = self._reason_to_research()
        return Choice("DEEPRESEARCH", why, 1 - self._placed) if why else None

    def _reason_to_research(self) -> str | None:
        """Return why retrieval cannot place the request, or None if it can."""
        found, query, selector = self._found, self._query, self._config.selector
        if query.has_evidence and (found.ranked or not found.searched):
            return None
        asks, puzzled = (
            request_patterns.INQUIRY.search(query.headline),
            request_patterns.UNKNOWN_CAUSE.search(query.headline),
        )
        if query.mentions:
            return "It asks for the cause of a fault that comes and goes." if asks and puzzled else None
        if asks or query.kind == "structural":
            return "It is an open question that names no code to start from."
        narrow = found.searched and found.relevant <= selector.subagent_files and len(query.words) > FEW_WORDS
        if puzzled or (request_patterns.COMPLAINT.search(query.headline) and not narrow):
            return "It describes a symptom and names no code to start from."
        if not query.words:
            return "It does not say what to change or where."
        if found.searched and (not found.ranked or found.known < selector.min_known_words):
            return "Retrieval found nothing firm: most of its words are not in the repository."
        return None

    def _for_question(self) -> Choice | None:
        """Return SUBAGENT for a question that the index can place. FASTPATH's contract is an edit, with no search."""
        headline = self._query.headline
        if self._query.is_report or not (
            request_patterns.LOOKUP.search(headline) or request_patterns.INQUIRY.search(headline)
        ):
            return None
        return Choice("SUBAGENT", "It is a question about code that can be found, and changes nothing.", self._placed)

    def _for_sweep(self) -> Choice | None:
        found, query = self._found, self._query
        is_wide = not found.searched or len(found.ranked) > self._config.selector.subagent_files
        if query.is_report or not (is_wide and request_patterns.EVERYWHERE.search(query.headline)):
            return None
        return Choice("MULTIAGENT", "It asks for a change throughout the code.", self._probability("MULTIAGENT"))


def _quoted(name: str) -> str:
    return f"`{printable(name, 60)}`"
