"""What producers, workers and agents send each other. docs/reference/messages.md gives their form in Redis."""

from shunter.messages.budget import DIMENSIONS, Amount, Budget, Limits, Seconds
from shunter.messages.decision import UNSET_FIELDS, Decision, agent_json
from shunter.messages.plan import Artifact, Assignment, ComplexityVector, Contract, Plan, Step, Topology, TopologyName
from shunter.messages.request import EarlierTurn, Priority, Request
from shunter.messages.result import Answer, Outcome, Restart, Result, ResultStatus
from shunter.messages.routing import (
    CANDIDATES_SHOWN,
    Analysis,
    Candidate,
    Clarification,
    Complexity,
    Intent,
    LayerName,
    LlmAnswer,
    Question,
    Reason,
)
from shunter.messages.serialise import adapter, from_json, to_json

__all__ = [
    "CANDIDATES_SHOWN",
    "DIMENSIONS",
    "UNSET_FIELDS",
    "Amount",
    "Analysis",
    "Answer",
    "Artifact",
    "Assignment",
    "Budget",
    "Candidate",
    "Clarification",
    "Complexity",
    "ComplexityVector",
    "Contract",
    "Decision",
    "EarlierTurn",
    "Intent",
    "LayerName",
    "Limits",
    "LlmAnswer",
    "Outcome",
    "Plan",
    "Priority",
    "Question",
    "Reason",
    "Request",
    "Restart",
    "Result",
    "ResultStatus",
    "Seconds",
    "Step",
    "Topology",
    "TopologyName",
    "adapter",
    "agent_json",
    "from_json",
    "to_json",
]
