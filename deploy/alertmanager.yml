route:
  receiver: on-call
  # Each incident is a page of its own. With alertmanager.send: events, alerts have no such label: all
  # anomalies are one group, and what begins later joins its next notification, within 5 minutes.
  group_by: [alertname, detector, incident]
  # The labels that an incident's series share are the alert's, so routes can go by them:
  # routes: [{matchers: [team="payments"], receiver: payments}]

receivers:
  # Add slack_configs, pagerduty_configs or the like. Without one, alerts only show on Alertmanager's page.
  - name: on-call

inhibit_rules:
  # When one turns critical, its warning ends. These keep that end from being announced as good news.
  - source_matchers: [alertname="StreamIncident", severity="critical"]
    target_matchers: [alertname="StreamIncident", severity="warning"]
    equal: [detector, incident]
  - source_matchers: [alertname="StreamAnomaly", severity="critical"]
    target_matchers: [alertname="StreamAnomaly", severity="warning"]
    equal: [detector, series]
