apiVersion: 1
datasources:
  - name: Prometheus
    uid: markethall-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:${PROMETHEUS_PORT}
    isDefault: true
    jsonData:
      timeInterval: 5s  # the scrape interval
