apiVersion: 1
providers:
  - name: shunter
    type: file
    options: {path: /etc/grafana/dashboards}
