apiVersion: 1
providers:
  - name: Prognograph
    type: file
    options:
      path: /etc/grafana/dashboards
