"""How a request's work is organised: its topology, its steps, and what one step asks of an agent."""

from dataclasses import dataclass, field
from typing import Literal

from shunter.messages.budget import Budget
from shunter.messages.routing import Analysis, Candidate, LayerName, Reason

TopologyName = Literal["FASTPATH", "SUBAGENT", "MULTIAGENT", "DEEPRESEARCH"]


@dataclass(frozen=True, slots=True)
class ComplexityVector:
    """The shape of the code that a request was matched to.

    Args:
        d_dep: The length of the longest chain of dependencies among the files.
        n_f: The number of files.
        n_s: The number of symbols.
        h_t: The depth of the deepest file or symbol in the repository's tree.
        rho_x: The share of the dependencies that cross from one directory to another.
    """

    d_dep: int = 0
    n_f: int = 0
    n_s: int = 0
    h_t: int = 0
    rho_x: float = 0.0


@dataclass(frozen=True, slots=True)
class Topology:
    """How to organise agents for a code request.

    Args:
        name: The topology.
        confidence: The probability that it fits the size of the change.
        vector: The shape of the code that was matched.
        files: The files that the request most likely concerns, best first.
        why: The reason for the choice, for a person to read.
        groups: `files` divided into units of work, dependencies first. Every topology has them, for escalation.
        shape: `pipeline` if the groups depend on each other, and `swarm` if they can run at once.
        settled: Whether the request, the code graph or an agent says that `files` need the change. If not, they are
            search candidates.
        ceiling: The request's `max_topology`.
        commit: The git commit at which the repository was indexed.
    """

    name: TopologyName
    confidence: float
    vector: ComplexityVector
    files: tuple[str, ...]
    why: str
    groups: tuple[tuple[str, ...], ...] = ()
    shape: Literal["pipeline", "swarm"] = "swarm"
    settled: bool = False
    ceiling: TopologyName | None = None
    commit: str | None = None


@dataclass(frozen=True, slots=True)
class Contract:
    """What a step asks of an agent.

    Args:
        instructions: What to do.
        done_when: When the step counts as finished.
        budget: What the agent may spend.
        tools: The tools that it may use.
        model: The model that it should use, if the catalogue names one.
    """

    instructions: str
    done_when: str
    budget: Budget
    tools: tuple[str, ...] = ()
    model: str | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One unit of work in a plan.

    The fields from `confidence` on are set for the parts of a composite request, and say how each part was decided.

    Args:
        id: The step's name within its plan.
        scene: The scene whose agent does it, or None for the fallback queue.
        text: What the agent is asked.
        after: The ids of the steps that must finish first.
        contract: Its instructions and budget.
        needs: The kinds of artifact that each of those steps must hand over.
        files: The files that it concerns.
        confidence: The probability that `scene` is right.
        layer: The layer that chose `scene`.
        reason: Why the part fell back.
        candidates: The best scenes for the part.
        analysis: The part's analysis.
    """

    id: str
    scene: str | None
    text: str
    after: tuple[str, ...] = ()
    contract: Contract | None = None
    needs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    confidence: float | None = None
    layer: LayerName | str | None = None
    reason: Reason | str | None = None
    candidates: tuple[Candidate, ...] = ()
    analysis: Analysis | None = None


@dataclass(frozen=True, slots=True)
class Plan:
    """The steps of a request, verified to fit a budget.

    Args:
        budget: The most that all steps together can be granted.
        steps: The steps. Each comes after those that it depends on.
    """

    budget: Budget
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Artifact:
    """Something that one step hands to the next.

    Args:
        kind: What it is, such as `patch`.
        content: Its text.
        sha256: The hex digest of `content` in UTF-8.
    """

    kind: str
    content: str
    sha256: str


@dataclass(frozen=True, slots=True)
class Assignment:
    """The step of a plan that one message asks an agent to do.

    Args:
        id: The step's id.
        attempt: Which attempt this is, from 1.
        contract: The instructions, and the budget of this attempt.
        artifacts: What the steps directly before it handed over.
        files: The files that it concerns.
        reports: Whether the supervisor awaits a result.
        sent: When this attempt was put on the queue, in seconds since the epoch.
        timeout: The seconds that its agent may go without a progress report or a result.
        ancestors: The artifacts of every step that it depends on, directly or not, by step id and earliest first.
            A large one has an empty `content` here; `Job.ancestors` fills it in.
        rework: Why a review sent the step back, if one did.
        rejected: What the step had attached when it was sent back. A large one has an empty `content`.
    """

    id: str
    attempt: int
    contract: Contract
    artifacts: tuple[Artifact, ...] = ()
    files: tuple[str, ...] = ()
    reports: bool = False
    sent: float | None = None
    timeout: float | None = None
    ancestors: dict[str, tuple[Artifact, ...]] = field(default_factory=dict)
    rework: str | None = None
    rejected: tuple[Artifact, ...] = ()
