"""The names and meanings of the gauges that a worker reads when Prometheus asks."""

from collections.abc import Mapping
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily


@dataclass(frozen=True, slots=True)
class GaugeDefinition:
    """A gauge's name, its help text, and its label if it has one."""

    name: str
    documentation: str
    label: str = ""

    def of(self, value: float) -> GaugeMetricFamily:
        """Return the gauge with this value."""
        return GaugeMetricFamily(self.name, self.documentation, value)

    def of_each(self, values: Mapping[str, float]) -> GaugeMetricFamily:
        """Return the gauge with a series for each value of its label."""
        gauge = GaugeMetricFamily(self.name, self.documentation, labels=[self.label])
        for key, value in values.items():
            gauge.add_metric([key], value)
        return gauge


READY = GaugeDefinition("shunter_ready", "1 while /readyz answers 200")
BACKLOG = GaugeDefinition("shunter_backlog", "Requests not yet decided")
BACKLOG_AGE = GaugeDefinition("shunter_backlog_age_seconds", "Age of the oldest request not yet decided")
DEAD_LETTERS = GaugeDefinition("shunter_dead_letters_stored", "Dead letters that await a replay")
PLANS_RUNNING = GaugeDefinition("shunter_plans_running", "Plans that await an agent's result or an approval")
QUEUE_DEPTH = GaugeDefinition("shunter_agent_queue_depth", "Messages on an agent's queue", "queue")
FAILED_MESSAGES = GaugeDefinition("shunter_agent_failed_messages", "Messages on QUEUE:failed", "queue")
OUTBOX_WAITING = GaugeDefinition("shunter_outbox_waiting", "Messages not yet sent to an agent outside Redis", "queue")
OUTBOX_AGE = GaugeDefinition("shunter_outbox_age_seconds", "Age of the oldest message not yet sent", "queue")
HISTORY_BYTES = GaugeDefinition("shunter_history_bytes", "The memory that history takes in Redis")
HISTORY_SECONDS = GaugeDefinition("shunter_history_seconds", "How far back history goes")
WORKER_OUTDATED = GaugeDefinition("shunter_worker_outdated", "1 for a worker of an earlier release", "worker")

BUNDLE = GaugeDefinition("shunter_bundle_info", "1 for the bundle in service", "version")
GATE_STATUS = GaugeDefinition("shunter_gate_status", "1 for one of `fixed`, `estimated` and `certified`", "status")
MAX_ERROR = GaugeDefinition("shunter_gate_max_error", "The error budget")
TIGHTENED = GaugeDefinition(
    "shunter_gate_tightened",
    "1 for each of `few_examples`, `unlike_traffic`, `over_budget` and `llm_guesses` that has tightened the gate",
    "cause",
)
EXPECTED_FALLBACKS = GaugeDefinition("shunter_expected_fallback_rate", "The fallback rate when the gate was set")
DRIFT = GaugeDefinition("shunter_drift", "The fallback rate of the last 1,000 decisions, less any expected one")
FUZZY_SHARE = GaugeDefinition(
    "shunter_fuzzy_share", "The share of texts that the `quick` head, the `student` and the `encoder` ranked", "by"
)
SHIFT = GaugeDefinition("shunter_traffic_shift", "The AUC of telling recent requests from the examples: 0.5 if alike")
UNLIKE = GaugeDefinition("shunter_traffic_unlike_examples", "1 if the traffic is unlike what the gate was set on")
UNREADABLE = GaugeDefinition("shunter_traffic_unreadable", "1 if the encoder cannot read many requests' language")
AUDIT_LABELS = GaugeDefinition("shunter_audit_labels", "Audited decisions of the bundle in service")
LIVE_ERROR = GaugeDefinition(
    "shunter_live_error", "The audited error: its `estimate`, and its `lower` and `upper` 95% bounds", "value"
)
LIVE_COVERAGE = GaugeDefinition("shunter_live_coverage", "The audited coverage, with the same bounds", "value")

LEARNING_ROUNDS = GaugeDefinition("shunter_learning_rounds", "Rounds of `learn --follow` so far", "outcome")
LEARNING_AGE = GaugeDefinition("shunter_learning_age_seconds", "Time since the last round of learning")
LEARNING_ROWS = GaugeDefinition("shunter_learning_rows", "The `labels` and `verdicts` of the last round", "kind")
LLM_SHARE = GaugeDefinition("shunter_learning_llm_share", "The share of decisions for which the LLM was asked")
