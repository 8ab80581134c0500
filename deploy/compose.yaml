# docker compose -f deploy/compose.yaml up --build --detach
# Only the gateway has a password, so every port is published on loopback only.
x-shunter: &shunter
  build: {context: .., dockerfile: deploy/Dockerfile}
  depends_on:
    redis: {condition: service_healthy}
  cap_drop: [ALL]

services:
  redis:
    image: redis:7.4-alpine
    command: redis-server --appendonly yes --appendfsync always --maxmemory 2gb --maxmemory-policy noeviction
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: redis-cli ping | grep PONG
      interval: 2s
      retries: 60
    restart: unless-stopped

  # Runs once on every `up`. Workers do not depend on it: they wait for a first bundle, or serve the last one.
  publisher:
    <<: *shunter
    command: publish --catalog /catalog --unless-overruled
    environment:
      SHUNTER_REDIS_URL: redis://redis:6379/0
    volumes:
      - ${CATALOG:-../prototypes/logistics}:/catalog:ro
      - publisher:/var/lib/shunter

  worker:
    <<: *shunter
    command: worker
    deploy:
      replicas: ${WORKERS:-2}
    environment: &worker-environment
      SHUNTER_REDIS_URL: redis://redis:6379/0
      SHUNTER_LLM_URL: ${SHUNTER_LLM_URL:-}
      SHUNTER_LLM_MODEL: ${SHUNTER_LLM_MODEL:-}
      SHUNTER_LLM_API_KEY: ${SHUNTER_LLM_API_KEY:-}
      SHUNTER_LLM_API: ${SHUNTER_LLM_API:-}
      SHUNTER_LLM_BODY: ${SHUNTER_LLM_BODY:-}
      SHUNTER_LLM_TIMEOUT: ${SHUNTER_LLM_TIMEOUT:-}
      SHUNTER_LLM_MAX_TOKENS: ${SHUNTER_LLM_MAX_TOKENS:-}
      SHUNTER_LLM_CONCURRENCY: ${SHUNTER_LLM_CONCURRENCY:-}
      SHUNTER_LLM_CALLS_PER_MINUTE: ${SHUNTER_LLM_CALLS_PER_MINUTE:-}
      SHUNTER_LLM_CACHE_TTL: ${SHUNTER_LLM_CACHE_TTL:-}
      SHUNTER_DEADLINE: ${SHUNTER_DEADLINE:-}
      # For agents outside Redis. Add any other broker or secret that the catalogue names.
      SHUNTER_WEBHOOK_SECRET: ${SHUNTER_WEBHOOK_SECRET:-}
      SHUNTER_BROKER_RABBIT: ${SHUNTER_BROKER_RABBIT:-}
    # The name by which a container reaches an LLM on its host. Only Docker Desktop has it by itself.
    extra_hosts: ["host.docker.internal:host-gateway"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 5m
    # Longer than SHUNTER_DEADLINE and SHUNTER_DELIVERY_TIMEOUT, by which the work in hand has ended.
    stop_grace_period: 45s
    restart: unless-stopped

  # Started by `--profile learn`. It writes to the catalogue's folder, so user 10001 must be allowed to.
  learner:
    <<: *shunter
    profiles: [learn]
    command: learn --follow --catalog /catalog --every 3600
    # With labelled traffic, it asks the workers' LLM about those rows to fit its weights.
    environment: *worker-environment
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - ${CATALOG:-../prototypes/logistics}:/catalog
      - learner:/var/lib/shunter
    restart: unless-stopped

  # Started by `--profile http`. It listens on every interface of its container, so it needs the token.
  gateway:
    <<: *shunter
    profiles: [http]
    command: http --host 0.0.0.0 --port 8080
    environment:
      SHUNTER_REDIS_URL: redis://redis:6379/0
      SHUNTER_HTTP_TOKEN: ${SHUNTER_HTTP_TOKEN:-}
    ports: ["127.0.0.1:${HTTP_PORT:-8080}:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.0
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/shunter.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    restart: unless-stopped

volumes:
  redis:
  publisher:
  learner:
  prometheus:
