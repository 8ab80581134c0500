global:
  scrape_interval: 15s
  # While Redis hangs, a worker waits 10 s for it before it answers with its own figures.
  scrape_timeout: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Compose's DNS gives one address for each replica of the service.
  - job_name: shunter
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464, refresh_interval: 15s}
      - {names: [gateway], type: A, port: 8080, refresh_interval: 15s}
