# What the release offered. A later release may add to it, but nothing here may change or go.

exports:
  [Agent, Client, Decision, Escalate, Job, OverBudget, Request, ShunterError, celery_agent, load_router]

# Each type that the API takes or hands out, by its import path, with its attributes.
types:
  shunter.client.Client: [submit, submit_many, wait, decision, wait_plan, plan, watch, correct, close]
  shunter.agents.agent.Agent: [run, stop]
  shunter.agents.job.Job: [attach, spend, affords, left, usage]
  shunter.router.Router: [route, route_many]
  shunter.router.cascade.Router: [route, route_many]
  shunter.settings.Settings: [redis_url, prefix]
  shunter.messages.Request: [id, text, repo, budget, meta]
  shunter.messages.Limits: [iterations, calls, tokens, seconds, retries, handoffs]
  shunter.messages.Budget: [iterations, calls, tokens, seconds, retries, handoffs]
  shunter.messages.Decision:
    [v, id, delivery_id, text, meta, flags, scene, queue, layer, confidence, reason, detail, candidates, analysis, repo,
     topology, plan, catalog, elapsed_ms, original_text, step]
  shunter.messages.Candidate: [scene, confidence, nearest, similarity]
  shunter.messages.Analysis: [intent, entities, domains, complexity, keywords]
  shunter.messages.Topology: [name, confidence, vector, files, why, groups, shape]
  shunter.messages.ComplexityVector: [d_dep, n_f, n_s, h_t, rho_x]
  shunter.messages.Plan: [budget, steps]
  shunter.messages.Step:
    [id, scene, text, after, contract, needs, files, confidence, layer, reason, candidates, analysis]
  shunter.messages.Contract: [instructions, done_when, budget, tools, model]
  shunter.messages.Assignment: [id, attempt, contract, artifacts, files, reports]
  shunter.messages.Artifact: [kind, content, sha256]
  shunter.messages.Result: [delivery_id, status, usage, artifacts, detail]
  shunter.plans.state.PlanRun: [id, decision, budget, steps, status, cause, escalations, spent, granted, ladder, presets]
  shunter.plans.state.StepRun: [step, destination, status, attempt, released, due, spent, artifacts, cause, budget, left]
  shunter.catalog.section.Destination: [queue, deliver, task, kwargs, reports]
  shunter.catalog.presets.Presets: [request, fastpath, subagent, group, review, explore, read, synthesise]
  shunter.catalog.presets.Preset: [instructions, done_when, budget, least, tools, model, needs]

# Each error, with what catches it.
errors:
  shunter.errors.ShunterError: [builtins.Exception]
  shunter.errors.CatalogError: [shunter.ShunterError]
  shunter.errors.BundleError: [shunter.ShunterError]
  shunter.errors.InvalidMessage: [shunter.ShunterError]
  shunter.errors.BacklogFull: [shunter.ShunterError]
  shunter.errors.DeadLettered: [shunter.ShunterError]
  shunter.errors.WaitTimeout: [shunter.ShunterError, builtins.TimeoutError]
  shunter.errors.LlmFailure: [shunter.ShunterError]
  shunter.agents.job.OverBudget: [shunter.ShunterError]
  shunter.agents.job.Escalate: [builtins.Exception]

# Each command with all of its flags, and a value for those that take one.
commands:
  demo: --keep
  init: --sample logistics
  import: --into DIR --encoder NAME --holdout 0.2 --text-column NAME --scene-column NAME
  check: --catalog DIR --all
  route: --catalog DIR --file FILE --repo NAME --json --text-column NAME
  eval: --catalog DIR --json --html FILE --text-column NAME --scene-column NAME
  calibrate: --catalog DIR --max-error 0.05 --repo NAME --text-column NAME --scene-column NAME
  tune: --catalog DIR
  index: --catalog DIR
  worker: --catalog DIR --metrics-port 1 --metrics-host HOST --shadow --redis-url URL
  publish: --catalog DIR --unless-overruled --redis-url URL
  rollback: --redis-url URL
  send: >-
    --file FILE --id ID --repo NAME --budget {} --meta {} --wait --no-wait --timeout 1 --json --text-column NAME
    --redis-url URL
  tail: --count 1 --json --redis-url URL
  status: --json --redis-url URL
  dead: ""
  dead list: --cause invalid --limit 1 --json --redis-url URL
  dead replay: --cause invalid --all --redis-url URL
  review: --catalog DIR --export FILE --apply FILE --list --similarity 0.9 --redis-url URL
  learn: --catalog DIR --redis-url URL

# Each variable after SHUNTER_, with its default and another value. The default of HOME depends on the user.
settings:
  REDIS_URL: ["redis://127.0.0.1:6379/0", "unix:///run/redis.sock"]
  PREFIX: [shunter, other]
  CATALOG: [null, desk]
  CHROMA_URL: [null, "http://127.0.0.1:8000"]
  DEADLINE: [30, 2.5]
  BATCH_SIZE: [256, 1000]
  ID_TTL: [3600, 60]
  DECISION_TTL: [300, 0]
  PLAN_TTL: [3600, 60]
  MAX_BACKLOG: [1000000, 0]
  MAX_QUEUE_DEPTH: [0, 10]
  MAX_DEAD: [1000000, 10]
  SHADOW: [false, true]
  METRICS_HOST: [127.0.0.1, localhost]
  METRICS_PORT: [9464, 0]
  LOG_LEVEL: [info, debug]
  SAMPLE_SIZE: [10000, 0]
  SAMPLE_TTL: [604800, 60]
  LLM_URL: [null, "http://127.0.0.1:11434/v1"]
  LLM_MODEL: [null, small]
  LLM_API_KEY: [null, key]
  LLM_TIMEOUT: [10, 600]
  LLM_MAX_TOKENS: [1024, 96]
  LLM_CONCURRENCY: [8, 1]
  LLM_CALLS_PER_MINUTE: [600, 60]
  LLM_CACHE_TTL: [86400, 60]

# Each metric's type, and then its labels.
metrics:
  shunter_backlog: [gauge]
  shunter_backlog_age_seconds: [gauge]
  shunter_agent_queue_depth: [gauge, queue]
  shunter_dead_letters_stored: [gauge]
  shunter_plans_running: [gauge]
  shunter_ready: [gauge]
  shunter_queue_wait_seconds: [histogram]
  shunter_end_to_end_seconds: [histogram]
  shunter_layer_seconds: [histogram, layer]
  shunter_batch_size: [histogram]
  shunter_dead_letters_total: [counter, cause]
  shunter_duplicates_total: [counter]
  shunter_reclaimed_total: [counter]
  shunter_redis_errors_total: [counter]
  shunter_decisions_total: [counter, layer, scene]
  shunter_fallbacks_total: [counter, reason]
  shunter_expected_fallback_rate: [gauge]
  shunter_drift: [gauge]
  shunter_gate_status: [gauge, status]
  shunter_gate_max_error: [gauge]
  shunter_bundle_info: [gauge, version]
  shunter_bundle_loads_total: [counter, outcome]
  shunter_llm_calls_total: [counter, outcome]
  shunter_llm_failures_total: [counter, kind]
  shunter_llm_tokens_total: [counter, direction]
  shunter_llm_cache_hits_total: [counter, source]
  shunter_llm_seconds: [histogram]
  shunter_topologies_total: [counter, topology]
  shunter_plans_total: [counter, status]
  shunter_steps_total: [counter, attempt]
  shunter_results_total: [counter, status]
