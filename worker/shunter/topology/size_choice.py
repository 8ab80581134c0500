"""Choose a topology: by the code graph where it shows a change's size, and otherwise by least expected cost."""

from dataclasses import dataclass
from math import log
from statistics import NormalDist

import numpy as np

from shunter.catalog.model import Config
from shunter.errors import InvalidMessage
from shunter.messages import TopologyName
from shunter.text import counted, printable
from shunter.topology.costs import cost_matrix
from shunter.topology.purpose import INTERFACE, QUESTIONS
from shunter.topology.search import MAX_FILES, Retrieval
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

    def __init__(self, found: Retrieval, groups: int, weights: Weights, config: Config) -> None:
        self._found = found
        self._query = found.query
        self._groups = groups
        self._reach_error = weights.reach_error
        self._config = config
        self._sizes = np.array(weights.sizes[found.query.form])
        # Without a repository there is no best file, so the probability of a small change stands in for it.
        self._placed = found.placed if found.searched else float(self._sizes[0])

    def choose(self, wanted: TopologyName | None = None, ceiling: TopologyName | None = None) -> Choice:
        """Return the choice. `wanted` and `ceiling` are the request's `topology` and `max_topology`."""
        if unknown := {wanted, ceiling} - {None, *TOPOLOGIES}:
            raise InvalidMessage(f"{unknown.pop()!r} is not a topology; it must be one of: {', '.join(TOPOLOGIES)}")
        allowed = TOPOLOGIES[: TOPOLOGIES.index(ceiling or TOPOLOGIES[-1]) + 1]
        own = self._by_reach() or self._for_sweep() or self._for_research() or self._for_question() or self._by_cost()
        choice = own
        if wanted:
            confidence = own.confidence if wanted == own.name else self._probability(wanted)
            choice = Choice(wanted, f"The request asks for {wanted}.", confidence)
        if choice.name not in allowed:
            # A change is not wider for being hard to place, so research gives way to one agent that can search.
            name = allowed[-1]
            if choice.name == "DEEPRESEARCH" and "SUBAGENT" in allowed:
                name = "SUBAGENT"
            why = f"{choice.why} That calls for {choice.name}, but `max_topology` is {ceiling}."
            choice = Choice(name, why, self._probability(name))
        return choice

    def _probability(self, name: TopologyName) -> float:
        """Return the probability that the request needs this topology."""
        if name == "DEEPRESEARCH":
            return 1 - self._placed
        if not self._found.settled:
            return float(self._sizes[SIZES.index(name)])
        # The number of files that really change is log-normal around the number that the graph shows.
        files = NormalDist(log(self._found.relevant), self._reach_error)
        one = files.cdf(log(1.5))
        few = files.cdf(log(self._config.selector.subagent_files + 0.5))
        if self._query.purpose == "move":
            one = 0
        return (one, few - one, 1 - few)[SIZES.index(name)]

    def _by_cost(self) -> Choice:
        expected = cost_matrix(self._config, self._groups) @ self._sizes
        size = int(expected.argmin())
        why = (
            f"Starting here costs least: {expected[size]:,.0f} tokens expected, escalations included. "
            f"{self._sizes[size]:.0%} of such requests are {_SIZE_DESCRIPTIONS[size]}."
        )
        return Choice(SIZES[size], why, float(self._sizes[size]))

    def _by_reach(self) -> Choice | None:
        """Return the topology for the number of files that the request and the code graph settle, if they do."""
        found = self._found
        query = self._query
        if found.searched and query.missing:
            why = f"Retrieval found nothing firm: {_quoted(query.missing)} is not in the code."
            return Choice("DEEPRESEARCH", why, 1 - self._placed)
        count = f"{MAX_FILES} or more files" if found.relevant == MAX_FILES else counted(found.relevant, "file")
        if query.target and query.purpose not in INTERFACE:
            # Nothing is to change, so one agent can answer however many files there are.
            why = f"It is a question, and following the edges of {_quoted(query.target.text)} leads to {count}."
            return Choice("SUBAGENT", why, self._placed)
        if not found.settled:
            return None
        name = size_of(found.relevant, 1, self._config.selector)
        # Moving, replacing or taking out a definition is more than the line or two of a rename.
        if name == "FASTPATH" and query.purpose == "move":
            name = "SUBAGENT"
        if query.target:
            why = f"The change reaches every use of {_quoted(query.target.text)}, in {count}."
        elif query.purpose == "trivial":
            why = f"It is a trivial edit to {count}."
        else:
            why = f"It names {count}, or code in them."
        return Choice(name, why, self._probability(name))

    def _for_research(self) -> Choice | None:
        why = self._reason_to_research()
        return Choice("DEEPRESEARCH", why, 1 - self._placed) if why else None

    def _reason_to_research(self) -> str | None:
        """Return why the request needs research before any change, or None if it does not."""
        found = self._found
        query = self._query
        if query.has_evidence and (found.ranked or not found.searched):
            return None
        if query.purpose == "investigation":
            return "It is an open question, or a symptom whose cause is not known."
        if query.mentions:
            return None
        if not query.words:
            return "It does not say what to change or where."
        if found.searched and (not found.ranked or found.known < self._config.selector.min_known_words):
            return "Retrieval found nothing firm: most of its words are not in the repository."
        return None

    def _for_question(self) -> Choice | None:
        """Return SUBAGENT for a question that the index can place. FASTPATH's contract is an edit, with no search."""
        if self._query.is_report or self._query.purpose not in QUESTIONS:
            return None
        return Choice("SUBAGENT", "It is a question about code that can be found, and changes nothing.", self._placed)

    def _for_sweep(self) -> Choice | None:
        if self._query.purpose != "sweep":
            return None
        return Choice("MULTIAGENT", "It asks for a change throughout the code.", self._probability("MULTIAGENT"))


def _quoted(name: str) -> str:
    return f"`{printable(name, 60)}`"
