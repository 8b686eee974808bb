apiVersion: 1
providers:
  - name: streamdetect
    type: file
    options:
      path: /etc/grafana/dashboards
