# One Prometheus job is one router. Every worker exports the gauges that it reads from Redis, hence `max`.
groups:
  - name: shunter-keeping-up
    rules:
      - alert: ShunterNoWorkerReady
        # A worker that is gone has no series, so the last day's series say which jobs should have some.
        expr: |
          (count by (job) (last_over_time(shunter_ready[1d])) unless count by (job) (shunter_ready == 1))
          or absent_over_time(shunter_ready[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is consuming requests.
          action: Run `shunter status`. Bring back Redis, start a worker or publish a catalogue, whichever it lacks.

      - alert: ShunterWorkerNotReady
        expr: shunter_ready == 0 or (up == 0 and last_over_time(shunter_ready[1d]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker at {{ $labels.instance }} is not consuming, or does not answer.
          action: Its /readyz gives the cause. Restart it if /healthz fails too; others take over its requests.

      - alert: ShunterWorkerOutdated
        # A rolling update should be over by then.
        expr: max by (job, worker) (shunter_worker_outdated) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker {{ $labels.worker }} runs an earlier release than others.
          action: Replace it. `shunter status` says whether it is too old to be safe meanwhile.

      - alert: ShunterBacklogOld
        # Twice the default SHUNTER_DEADLINE, for which a request may rightly wait on the LLM.
        expr: max by (job) (shunter_backlog_age_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The oldest request has waited {{ $value | humanizeDuration }}.
          action: Add workers, one a core. If they are idle, run `shunter status` and see whether Redis is full.

      - alert: ShunterRedisErrors
        expr: sum by (job) (rate(shunter_redis_errors_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Workers keep getting errors from Redis.
          action: Read `redis_error` in a worker's log. If Redis is full, drain the agents' queues or raise maxmemory.

      - alert: ShunterRequestsOverdue
        # A killed worker's batch is taken over in one burst, which is too short to fire this.
        expr: sum by (job) (rate(shunter_reclaimed_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests keep passing their deadline, and are then decided without the LLM.
          action: Look for workers that restart. If the LLM is slow, add workers or raise SHUNTER_LLM_CONCURRENCY.

      - alert: ShunterAgentQueueStuck
        expr: |
          max by (job, queue) (shunter_agent_queue_depth) > 1000
          and max by (job, queue) (shunter_agent_queue_depth) >= max by (job, queue) (shunter_agent_queue_depth offset 10m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} holds {{ $value | humanize }} messages and is not draining."
          action: Restart or scale that queue's agents. SHUNTER_MAX_QUEUE_DEPTH keeps one queue from filling Redis.

      - alert: ShunterAgentFailedMessages
        expr: max by (job, queue) (shunter_agent_failed_messages) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages are on {{ $labels.queue }}:failed."
          action: Read the agent's log and fix the cause, then run `shunter dead replay --queue QUEUE`.

      - alert: ShunterOutboxStuck
        # This fires well before the default retries run out, after about 14 minutes.
        expr: max by (job, queue) (shunter_outbox_age_seconds) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A message for {{ $labels.queue }} has been unsent for {{ $value | humanizeDuration }}.
          action: Run `shunter status` for the error. If there is none, add workers or raise SHUNTER_DELIVERY_CONCURRENCY.

      - alert: ShunterGatewayDown
        # A stopped container leaves the list of targets, so the second part looks for a job that has no gateway left.
        expr: |
          (up == 0 and last_over_time(shunter_http_waiting[1d]))
          or (count by (job) (last_over_time(shunter_http_waiting[1d]))
              unless count by (job) (up and last_over_time(shunter_http_waiting[1d])))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.instance }}The gateway at {{ . }} does not answer{{ else }}No gateway is left{{ end }}."
          action: Read its log and restart it. It keeps no state, so nothing is lost.

      - alert: ShunterGatewayRefusing
        # Probes and scrapes are left out, so that they do not hide a failure at a quiet time.
        expr: |
          sum by (job) (rate(shunter_http_requests_total{route=~"/v1/.*", status=~"429|5.."}[5m]))
          / sum by (job) (rate(shunter_http_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The gateway turns away {{ $value | humanizePercentage }} of calls.
          action: See the status on the dashboard. For 429, add workers. For 503, see whether Redis is down or full.

      - alert: ShunterDeadLetters
        expr: sum by (job, cause) (increase(shunter_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages became dead letters ({{ $labels.cause }}).
          action: Read the errors with `shunter dead list`, mend the cause, then run `shunter dead replay`.

  - name: shunter-routing
    rules:
      - alert: ShunterOverBudget
        # The lower bound is anytime-valid, so checking it at every evaluation adds no false alarms.
        expr: max by (job, catalog) (shunter_live_error{value="lower"} > ignoring (value) shunter_gate_max_error)
        labels: {severity: critical}
        annotations:
          summary: At least {{ $value | humanizePercentage }} of routed requests go wrong, which is over the budget.
          action: Run `shunter audit` to see which scenes, then learn from the labels and publish, or roll back.

      - alert: ShunterTrafficUnlikeExamples
        # An audit that has certified the bundle knows the real error.
        expr: |
          max by (job, catalog) (shunter_traffic_unlike_examples) == 1
          unless on (job, catalog) shunter_gate_status{status="certified"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests are unlike the catalogue's examples, so the error may be far over the budget.
          action: Label 200 requests with `shunter review --pick 200 --export FILE`, then learn them and publish.

      - alert: ShunterDrift
        # Three times the sampling error of a worker's last 1,000 decisions.
        expr: avg by (job, catalog) (shunter_drift) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The fallback rate is {{ $value | humanizePercentage }} of requests above what the gate expects.
          action: Run `shunter review` to see the new traffic, add examples, then calibrate and publish.

      - alert: ShunterCertificateLapsed
        expr: |
          max by (job, catalog) (shunter_gate_status{status="estimated"}) == 1
          and max by (job, catalog) (max_over_time(shunter_gate_status{status="certified"}[1d])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The gate was certified within the last day, and is now only estimated.
          action: Run `shunter calibrate` with the workers' LLM settings and publish, or run `shunter rollback`.

      - alert: ShunterBundleRefused
        expr: sum by (job, catalog) (rate(shunter_bundle_loads_total{outcome="refused"}[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A worker refuses the published bundle, and serves its old one if it has one.
          action: Read `bundle_refused` in its log, then publish again or run `shunter rollback`.

      - alert: ShunterLlmFailing
        # `or` joins the three counters, since one that has never counted has no series to add.
        expr: |
          sum by (job) (rate(shunter_llm_failures_total[5m]))
          / sum by (job) (
            rate(shunter_llm_failures_total[5m])
            or rate(shunter_llm_calls_total{outcome="ok"}[5m])
            or rate(shunter_llm_cache_hits_total[5m])
          ) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of questions to the LLM get no usable answer, and fall back."
          action: See the kind on the dashboard. Check the server and key; if `capped`, raise SHUNTER_LLM_CALLS_PER_MINUTE.

      - alert: ShunterPlansFailing
        expr: |
          sum by (job) (rate(shunter_plans_total{status=~"failed|halted"}[15m]))
          / sum by (job) (rate(shunter_plans_total[15m])) > 0.2
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of plans fail or are halted."
          action: Read the causes with `shunter dead list --cause plan_failed`, fix them, then replay those plans.
