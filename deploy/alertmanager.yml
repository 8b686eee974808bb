route:
  receiver: on-call
  # One notification for a metric that goes wrong on many hosts at once.
  group_by: [alertname, metric]

receivers:
  # Add slack_configs, pagerduty_configs or the like. Without one, alerts only show on Alertmanager's page.
  - name: on-call

inhibit_rules:
  # When an event turns critical, its warning ends. This keeps that end from being announced as good news.
  - source_matchers: [alertname="StreamAnomaly", severity="critical"]
    target_matchers: [alertname="StreamAnomaly", severity="warning"]
    equal: [detector, series]
