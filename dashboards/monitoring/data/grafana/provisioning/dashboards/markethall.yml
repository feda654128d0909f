apiVersion: 1
providers:
  - name: markethall
    type: file
    options:
      path: /etc/grafana/dashboards
