route:
  receiver: on-call
  # An incident touches many metrics or many hosts, so grouping by either pages many times for it.
  # What begins later joins the group's next notification, within group_interval (5 minutes).
  group_by: [alertname, detector]

receivers:
  # Add slack_configs, pagerduty_configs or the like. Without one, alerts only show on Alertmanager's page.
  - name: on-call

inhibit_rules:
  # When an event turns critical, its warning ends. This keeps that end from being announced as good news.
  - source_matchers: [alertname="StreamAnomaly", severity="critical"]
    target_matchers: [alertname="StreamAnomaly", severity="warning"]
    equal: [detector, series]
