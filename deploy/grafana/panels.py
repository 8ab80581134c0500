"""What the dashboard shows, from top to bottom. Queries leave out the job, which dashboard.py adds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Chart:
    """`queries` maps a legend to its PromQL."""

    title: str
    description: str
    unit: str
    queries: dict[str, str]
    stacked: bool = False


def rate(series: str, by: str = "") -> str:
    grouping = f" by ({by}) " if by else ""
    return f"sum{grouping}(rate({series}[$__rate_interval]))"


def counted(title: str, description: str, series: str, by: str) -> Chart:
    return Chart(title, description, "cps", {f"{{{{{by}}}}}": rate(series, by)}, stacked=True)


def share_of_decisions(title: str, description: str, series: str, by: str) -> Chart:
    query = f"{rate(series, by)} / scalar({DECIDED})"
    return Chart(title, description, "percentunit", {f"{{{{{by}}}}}": query}, stacked=True)


def percentiles(title: str, description: str, histogram: str) -> Chart:
    buckets = rate(f"{histogram}_bucket", "le")
    return Chart(title, description, "s", {f"p{p}": f"histogram_quantile({p / 100}, {buckets})" for p in (50, 95, 99)})


DECIDED = rate("shunter_decisions_total")
FELL_BACK = rate("shunter_fallbacks_total")
CACHED = rate("shunter_llm_cache_hits_total")
ANSWERED = rate('shunter_llm_calls_total{outcome="ok"}')

# Every worker exports the gauges that it reads from Redis, so they take `max`, never `sum`.
KEEPING_UP = (
    Chart(
        "Requests ended",
        "Every request ends as a decision, a dead letter or a dropped repeat.",
        "cps",
        {
            "decided": DECIDED,
            "dead letters": rate("shunter_dead_letters_total"),
            "repeats": rate("shunter_duplicates_total"),
        },
    ),
    Chart(
        "Backlog age",
        "How long the oldest undecided request has waited. Past the deadline, add workers.",
        "s",
        {"oldest": "max(shunter_backlog_age_seconds)"},
    ),
    percentiles("Time to a decision", "From XADD until the decision was published.", "shunter_end_to_end_seconds"),
    Chart(
        "Agents' queue depth",
        "A line that only rises is an agent that is down or too slow.",
        "short",
        {"{{queue}}": "max by (queue) (shunter_agent_queue_depth)"},
    ),
    Chart(
        "Waiting in Redis",
        "Undecided requests, and dead letters that await `shunter dead replay`.",
        "short",
        {"backlog": "max(shunter_backlog)", "dead letters": "max(shunter_dead_letters_stored)"},
    ),
    Chart(
        "How far back history goes",
        "Less than SHUNTER_HISTORY_TTL means that it is bound by memory. A named reader must not fall further behind.",
        "s",
        {"oldest record": "max(shunter_history_seconds)"},
    ),
    Chart(
        "Memory of history",
        "At most SHUNTER_HISTORY_MB, and a tenth of Redis's maxmemory.",
        "decbytes",
        {"history": "max(shunter_history_bytes)"},
    ),
    Chart(
        "Workers",
        "Those that are consuming, and how many hold each bundle. A swap shows as one line replacing another.",
        "short",
        {
            "ready": "sum(shunter_ready)",
            "outdated": "sum(max by (worker) (shunter_worker_outdated))",
            "bundle {{version}}": "sum by (version) (shunter_bundle_info)",
        },
    ),
    percentiles("Time in the queue", "From XADD until a worker read the request.", "shunter_queue_wait_seconds"),
    counted("Dead letters by cause", "`shunter dead list` gives each error.", "shunter_dead_letters_total", "cause"),
    Chart(
        "Faults",
        "Entries taken over after their deadline, and errors from Redis. Neither loses a request.",
        "cps",
        {"overdue": rate("shunter_reclaimed_total"), "Redis errors": rate("shunter_redis_errors_total")},
    ),
)

ROUTING_WELL = (
    share_of_decisions(
        "Fallback rate by reason", "Decisions that went to the fallback queue.", "shunter_fallbacks_total", "reason"
    ),
    share_of_decisions("Share by layer", "Which layer decided.", "shunter_decisions_total", "layer"),
    counted(
        "Questions to users",
        "Questions about two close scenes, and how they ended. Many dismissed ones mean unclear titles.",
        "shunter_questions_total",
        "event",
    ),
    Chart(
        "Busiest scenes",
        "The ten scenes with the most decisions at each moment.",
        "cps",
        {"{{scene}}": "topk(10, {})".format(rate('shunter_decisions_total{scene!=""}', "scene"))},
    ),
    Chart(
        "Drift",
        "The recent fallback rate less the expected one. If it stays high, run `shunter review`.",
        "percentunit",
        {
            "drift {{catalog}}": "avg by (catalog) (shunter_drift)",
            "fallback rate": f"({FELL_BACK} or vector(0)) / {DECIDED}",
            "expected {{catalog}}": "avg by (catalog) (shunter_expected_fallback_rate)",
        },
    ),
    Chart(
        "Error budget",
        "The share of routed requests that may be wrong. Only a certified gate was checked on labelled traffic.",
        "percentunit",
        {
            "{{status}} {{catalog}}": "max by (status, catalog) "
            "((shunter_gate_status == 1) * ignoring (status) group_left () shunter_gate_max_error)"
        },
    ),
    Chart(
        "Tightened gate",
        "1 for each cause that has tightened the gate, and for a language that the encoder cannot read.",
        "short",
        {
            "{{cause}} {{catalog}}": "max by (cause, catalog) (shunter_gate_tightened)",
            "unreadable language {{catalog}}": "max by (catalog) (shunter_traffic_unreadable)",
        },
    ),
    Chart(
        "Live error",
        "The share of routed requests that go wrong, with its 95% bounds, from `shunter audit`'s labels.",
        "percentunit",
        {
            "{{value}} {{catalog}}": "max by (value, catalog) (shunter_live_error)",
            "budget {{catalog}}": "max by (catalog) (shunter_gate_max_error)",
        },
    ),
    Chart(
        "Live coverage",
        "The share of in-scope requests that are routed rightly, with its 95% bounds.",
        "percentunit",
        {"{{value}} {{catalog}}": "max by (value, catalog) (shunter_live_coverage)"},
    ),
    Chart(
        "Audited decisions",
        "Labels for the bundle in service. A new bundle starts at 0; label in `shunter review --web`.",
        "short",
        {"labels {{catalog}}": "max by (catalog) (shunter_audit_labels)"},
    ),
)

LEARNING = (
    Chart(
        "The LLM's share",
        "The share of sampled decisions for which the LLM was asked, at each round of `shunter learn --follow`.",
        "percentunit",
        {"share {{catalog}}": "max by (catalog) (shunter_learning_llm_share)"},
    ),
    Chart(
        "Rounds of learning",
        "The rounds so far, by outcome. `shunter status` says why one was held or rolled back.",
        "short",
        {"{{outcome}} {{catalog}}": "max by (outcome, catalog) (shunter_learning_rounds)"},
    ),
    Chart(
        "Rows learned",
        "People's labels and the LLM's verdicts that the last round learned.",
        "short",
        {"{{kind}} {{catalog}}": "max by (kind, catalog) (shunter_learning_rows)"},
    ),
    Chart(
        "Time since the last round",
        "If it keeps rising, the learner has stopped.",
        "s",
        {"age {{catalog}}": "max by (catalog) (shunter_learning_age_seconds)"},
    ),
)

COST = (
    counted("LLM calls", "Calls to the server, retries included.", "shunter_llm_calls_total", "outcome"),
    counted("LLM tokens", "As the server reports them.", "shunter_llm_tokens_total", "direction"),
    Chart(
        "LLM cache hit rate",
        "The share of answers that needed no call of their own.",
        "percentunit",
        {"hits": f"{CACHED} / ({CACHED} + ({ANSWERED} or vector(0)))"},
    ),
    percentiles("LLM call time", "One call, whether or not it succeeded.", "shunter_llm_seconds"),
    counted("LLM failures", "Questions that got no usable answer.", "shunter_llm_failures_total", "kind"),
    Chart(
        "Time by layer",
        "Seconds spent in each layer for each second, over all workers. For the LLM it is waiting, not CPU.",
        "short",
        {"{{layer}}": rate("shunter_layer_seconds_sum", "layer")},
        stacked=True,
    ),
    Chart(
        "Texts by model",
        "Which model ranked the fuzzy layer's texts. If the student's share falls, the traffic has drifted from it.",
        "percentunit",
        {"{{by}}": "avg by (by) (shunter_fuzzy_share)"},
        stacked=True,
    ),
)

PLANS = (
    counted("Topologies", "The topology first chosen for a code request.", "shunter_topologies_total", "topology"),
    counted("Escalations", "By the topology first chosen.", "shunter_escalations_total", "first_choice"),
    counted("Plans ended", "`shunter status ID` says why one failed or halted.", "shunter_plans_total", "status"),
    Chart("Plans running", "Plans that await an agent's result.", "short", {"running": "max(shunter_plans_running)"}),
    counted("Steps released", "First attempts and retries.", "shunter_steps_total", "attempt"),
    counted("Agents' results", "A repeated result is `ignored`.", "shunter_results_total", "status"),
    counted(
        "Agents' spend", "Tokens, as agents report them.", 'shunter_agent_spend_total{dimension="tokens"}', "queue"
    ),
    Chart(
        "Failed messages",
        "Messages on QUEUE:failed. `shunter dead replay --queue QUEUE` tries them again.",
        "short",
        {"{{queue}}": "max by (queue) (shunter_agent_failed_messages)"},
    ),
)

OUTBOX = (
    Chart(
        "Waiting in the outbox",
        "Decisions not yet accepted by a webhook or another broker. `shunter status` gives the latest error.",
        "short",
        {"{{queue}} waiting": "max by (queue) (shunter_outbox_waiting)"},
    ),
    Chart(
        "Outbox age",
        "How long the oldest unsent message of each queue has waited.",
        "s",
        {"{{queue}} oldest": "max by (queue) (shunter_outbox_age_seconds)"},
    ),
    counted("Attempts to send", "After `failed` there is no retry.", "shunter_outbox_attempts_total", "outcome"),
    percentiles("Time to send", "One attempt, until the answer or the confirm.", "shunter_outbox_send_seconds"),
)

GATEWAY = (
    counted("HTTP answers", "429 is a full backlog, and 503 is Redis away.", "shunter_http_requests_total", "status"),
    percentiles("HTTP answer time", "It includes any `?wait` that was asked for.", "shunter_http_request_seconds"),
    counted("Agents' answers", "How waits for an agent's answer ended.", "shunter_http_answers_total", "result"),
    Chart(
        "Restarted answers",
        "An agent died, failed or passed the request on after it had begun to reply.",
        "cps",
        {"restarts": rate("shunter_http_answer_restarts_total")},
    ),
    Chart("HTTP waiters", "What callers are waiting for.", "short", {"waiters": "sum(shunter_http_waiting)"}),
)

ROWS = {
    "Is it keeping up?": KEEPING_UP,
    "Is it routing well?": ROUTING_WELL,
    "Is it learning?": LEARNING,
    "What does it cost?": COST,
    "Topologies and plans": PLANS,
    "Agents outside Redis": OUTBOX,
    "The HTTP gateway": GATEWAY,
}
