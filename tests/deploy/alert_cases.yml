# Cases for `promtool test rules`. Each has a job that must fire its alert, and jobs that come close and must not.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: a router whose workers are all unready or gone
    interval: 1m
    input_series:
      - {series: 'shunter_ready{job="unready", instance="a"}', values: 1 1 0x20}
      - {series: 'shunter_ready{job="gone", instance="a"}', values: 1 1 stale}
      - {series: 'shunter_ready{job="one-left", instance="a"}', values: 1 1 stale}
      - {series: 'shunter_ready{job="one-left", instance="b"}', values: 1x22}
      - {series: 'shunter_ready{job="restarted", instance="a"}', values: 1x8 0 0 1x10}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterNoWorkerReady", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="unready"}', value: 1}, {labels: '{job="gone"}', value: 1}]

  - name: no worker was ever seen
    interval: 1m
    promql_expr_test:
      - expr: count(ALERTS{alertname="ShunterNoWorkerReady", alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: "{}", value: 1}]

  - name: one worker is unready or silent, unlike one that was scaled away or another program
    interval: 1m
    input_series:
      - {series: 'shunter_ready{job="unready", instance="a"}', values: 0x20}
      - {series: 'shunter_ready{job="silent", instance="a"}', values: 1 stale}
      - {series: 'up{job="silent", instance="a"}', values: 1 0x20}
      - {series: 'shunter_ready{job="scaled-away", instance="a"}', values: 1 stale}
      - {series: 'up{job="scaled-away", instance="a"}', values: 1 0 stale}
      - {series: 'up{job="another-program", instance="a"}', values: 0x20}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterWorkerNotReady", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="unready"}', value: 1}, {labels: '{job="silent"}', value: 1}]

  - name: an earlier worker stays in the fleet, unlike one that a rolling update replaces
    interval: 1m
    input_series:
      - {series: 'shunter_worker_outdated{job="left-over", instance="a", worker="old"}', values: 1x10}
      - {series: 'shunter_worker_outdated{job="left-over", instance="a", worker="new"}', values: 0x10}
      - {series: 'shunter_worker_outdated{job="rolling", instance="a", worker="old"}', values: 1x3 stale}
    promql_expr_test:
      - expr: count by (job, worker) (ALERTS{alertname="ShunterWorkerOutdated", alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{job="left-over", worker="old"}', value: 1}]

  - name: the backlog stays old, and workers that report the same age are not added up
    interval: 1m
    input_series:
      - {series: 'shunter_backlog_age_seconds{job="behind", instance="a"}', values: 0+60x10}
      - {series: 'shunter_backlog_age_seconds{job="three", instance="a"}', values: 29x10}
      - {series: 'shunter_backlog_age_seconds{job="three", instance="b"}', values: 29x10}
      - {series: 'shunter_backlog_age_seconds{job="three", instance="c"}', values: 29x10}
      - {series: 'shunter_backlog_age_seconds{job="burst", instance="a"}', values: 0x7 90 90 90}
    alert_rule_test:
      - alertname: ShunterBacklogOld
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: behind, severity: critical}
            exp_annotations:
              summary: The oldest request has waited 10m 0s.
              action: Add workers, one a core. If they are idle, run `shunter status` and see whether Redis is full.

  - name: Redis keeps failing, unlike one restart
    interval: 1m
    input_series:
      - {series: 'shunter_redis_errors_total{job="failing"}', values: 0+480x10}
      - {series: 'shunter_redis_errors_total{job="restarted"}', values: 0x8 40 40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterRedisErrors", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="failing"}', value: 1}]

  - name: requests keep passing the deadline, unlike one killed worker's batch
    interval: 1m
    input_series:
      - {series: 'shunter_reclaimed_total{job="overloaded"}', values: 0+20x20}
      - {series: 'shunter_reclaimed_total{job="killed-once"}', values: 0x17 128x2}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterRequestsOverdue", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="overloaded"}', value: 1}]

  - name: a deep queue grows or stands still, unlike one that drains or that two workers report
    interval: 1m
    input_series:
      - {series: 'shunter_agent_queue_depth{queue="growing", instance="a"}', values: 0+200x30}
      - {series: 'shunter_agent_queue_depth{queue="still", instance="a"}', values: 5000x30}
      - {series: 'shunter_agent_queue_depth{queue="draining", instance="a"}', values: 9000-100x30}
      - {series: 'shunter_agent_queue_depth{queue="shallow", instance="a"}', values: 600x30}
      - {series: 'shunter_agent_queue_depth{queue="shallow", instance="b"}', values: 600x30}
    promql_expr_test:
      - expr: count by (queue) (ALERTS{alertname="ShunterAgentQueueStuck", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{queue="growing"}', value: 1}, {labels: '{queue="still"}', value: 1}]

  - name: one new dead letter is enough, and an old one is not
    interval: 1m
    input_series:
      - {series: 'shunter_dead_letters_total{cause="poison"}', values: 0x28 1 1}
      - {series: 'shunter_dead_letters_total{cause="invalid"}', values: 0 7x29}
    promql_expr_test:
      - expr: count by (cause) (ALERTS{alertname="ShunterDeadLetters", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{cause="poison"}', value: 1}]

  - name: an agent's failed messages stay, unlike ones that are replayed soon
    interval: 1m
    input_series:
      - {series: 'shunter_agent_failed_messages{queue="stuck"}', values: 3x10}
      - {series: 'shunter_agent_failed_messages{queue="replayed"}', values: 3x3 0x7}
    promql_expr_test:
      - expr: count by (queue) (ALERTS{alertname="ShunterAgentFailedMessages", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{queue="stuck"}', value: 1}]

  - name: traffic is unlike the examples, unlike a brief spell or a bundle that the audit has certified
    interval: 1m
    input_series:
      - {series: 'shunter_traffic_unlike_examples{job="unlike"}', values: 1x20}
      - {series: 'shunter_traffic_unlike_examples{job="brief"}', values: 0x15 1x5}
      - {series: 'shunter_traffic_unlike_examples{job="audited"}', values: 1x20}
      - {series: 'shunter_gate_status{job="audited", status="certified"}', values: 1x20}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterTrafficUnlikeExamples", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="unlike"}', value: 1}]

  - name: more falls back than expected, unlike noise or less than expected
    interval: 1m
    input_series:
      - {series: 'shunter_drift{job="drifted", instance="a"}', values: 0.2x40}
      - {series: 'shunter_drift{job="noise", instance="a"}', values: 0.06x40}
      - {series: 'shunter_drift{job="noise", instance="b"}', values: 0.06x40}
      - {series: 'shunter_drift{job="better", instance="a"}', values: -0.2x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterDrift", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{job="drifted"}', value: 1}]

  - name: a certified gate becomes estimated, unlike one that never was certified or is again
    interval: 1m
    input_series:
      - {series: 'shunter_gate_status{job="lapsed", status="certified"}', values: 1 0x20}
      - {series: 'shunter_gate_status{job="lapsed", status="estimated"}', values: 0 1x20}
      - {series: 'shunter_gate_status{job="never", status="certified"}', values: 0x20}
      - {series: 'shunter_gate_status{job="never", status="estimated"}', values: 1x20}
      - {series: 'shunter_gate_status{job="renewed", status="certified"}', values: 1 0x9 1x10}
      - {series: 'shunter_gate_status{job="renewed", status="estimated"}', values: 0 1x9 0x10}
      - {series: 'shunter_gate_status{job="brands", catalog="acme", status="certified"}', values: 1x20}
      - {series: 'shunter_gate_status{job="brands", catalog="zenith", status="estimated"}', values: 1x20}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterCertificateLapsed", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="lapsed"}', value: 1}]

  - name: a worker goes on refusing a bundle, unlike after a rollback
    interval: 1m
    input_series:
      - {series: 'shunter_bundle_loads_total{job="refusing", outcome="refused"}', values: 0+6x10}
      - {series: 'shunter_bundle_loads_total{job="rolled-back", outcome="refused"}', values: 0 6x9}
      - {series: 'shunter_bundle_loads_total{job="rolled-back", outcome="loaded"}', values: 1+1x10}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterBundleRefused", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="refusing"}', value: 1}]

  - name: the LLM fails, even if it has never answered, unlike a few failures among answers
    interval: 1m
    input_series:
      - {series: 'shunter_llm_failures_total{job="never-answered", kind="misconfigured"}', values: 0+10x20}
      - {series: 'shunter_llm_failures_total{job="half", kind="timeout"}', values: 0+10x20}
      - {series: 'shunter_llm_calls_total{job="half", outcome="ok"}', values: 0+10x20}
      - {series: 'shunter_llm_failures_total{job="few", kind="invalid"}', values: 0+10x20}
      - {series: 'shunter_llm_calls_total{job="few", outcome="ok"}', values: 0+20x20}
      - {series: 'shunter_llm_cache_hits_total{job="few", source="cache"}', values: 0+20x20}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterLlmFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="never-answered"}', value: 1}, {labels: '{job="half"}', value: 1}]

  - name: many plans fail or halt, unlike a few or none at all
    interval: 1m
    input_series:
      - {series: 'shunter_plans_total{job="failing", status="done"}', values: 0+7x30}
      - {series: 'shunter_plans_total{job="failing", status="failed"}', values: 0+1x30}
      - {series: 'shunter_plans_total{job="failing", status="halted"}', values: 0+1x30}
      - {series: 'shunter_plans_total{job="few", status="done"}', values: 0+9x30}
      - {series: 'shunter_plans_total{job="few", status="failed"}', values: 0+1x30}
      - {series: 'shunter_plans_total{job="few", status="cancelled"}', values: 0+9x30}
      - {series: 'shunter_plans_total{job="idle", status="failed"}', values: 0x30}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterPlansFailing", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{job="failing"}', value: 1}]

  - name: the audit shows the budget to be broken, and does not merely suspect it
    interval: 1m
    input_series:
      - {series: 'shunter_live_error{job="broken", value="lower"}', values: 0.05x5}
      - {series: 'shunter_gate_max_error{job="broken"}', values: 0.03x5}
      - {series: 'shunter_live_error{job="suspected", value="lower"}', values: 0.01x5}
      - {series: 'shunter_live_error{job="suspected", value="estimate"}', values: 0.08x5}
      - {series: 'shunter_gate_max_error{job="suspected"}', values: 0.03x5}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterOverBudget", alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{job="broken"}', value: 1}]

  - name: a message stays in the outbox, unlike one that waits out a restart of its endpoint
    interval: 1m
    input_series:
      - {series: 'shunter_outbox_age_seconds{job="down", queue="a", instance="a"}', values: 0+60x10}
      - {series: 'shunter_outbox_age_seconds{job="restarted", queue="a", instance="a"}', values: 0x4 60 120 180 0x3}
      - {series: 'shunter_outbox_age_seconds{job="busy", queue="a", instance="a"}', values: 90x10}
      - {series: 'shunter_outbox_age_seconds{job="busy", queue="a", instance="b"}', values: 90x10}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterOutboxStuck", alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{job="down"}', value: 1}]

  - name: a gateway is silent or the last one is gone, unlike one that restarted, was replaced or is another program
    interval: 1m
    input_series:
      - {series: 'shunter_http_waiting{job="silent", instance="a"}', values: 0 stale}
      - {series: 'up{job="silent", instance="a"}', values: 1 0x10}
      - {series: 'shunter_http_waiting{job="gone", instance="a"}', values: 0 stale}
      - {series: 'up{job="gone", instance="a"}', values: 1 stale}
      - {series: 'up{job="gone", instance="a-worker"}', values: 1x10}
      - {series: 'shunter_http_waiting{job="replaced", instance="a"}', values: 0 stale}
      - {series: 'up{job="replaced", instance="a"}', values: 1 stale}
      - {series: 'shunter_http_waiting{job="replaced", instance="b"}', values: _ 0x9}
      - {series: 'up{job="replaced", instance="b"}', values: _ 1x9}
      - {series: 'shunter_http_waiting{job="restarted", instance="a"}', values: 0x10}
      - {series: 'up{job="restarted", instance="a"}', values: 1x6 0 0 1 1}
      - {series: 'up{job="another-program", instance="a"}', values: 0x10}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterGatewayDown", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{job="silent"}', value: 1}, {labels: '{job="gone"}', value: 1}]

  - name: the gateway turns calls away, unlike a producer that sends bad ones
    interval: 1m
    input_series:
      - {series: 'shunter_http_requests_total{job="full", route="/v1/requests", status="429"}', values: 0+2x15}
      - {series: 'shunter_http_requests_total{job="full", route="/healthz", status="200"}', values: 0+100x15}
      - {series: 'shunter_http_requests_total{job="bad-input", route="/v1/requests", status="400"}', values: 0+9x15}
      - {series: 'shunter_http_requests_total{job="rare", route="/v1/requests", status="503"}', values: 0+1x15}
      - {series: 'shunter_http_requests_total{job="rare", route="/v1/requests", status="202"}', values: 0+99x15}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShunterGatewayRefusing", alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{job="full"}', value: 1}]
