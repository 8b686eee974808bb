# promtool test rules deploy/prometheus/rules.test.yml
# Each test lists all alerts that fire, so one that fires wrongly fails it too.
rule_files: [rules.yml]

tests:
  - name: a healthy daemon, with a short outage, one restart and a few bad messages
    interval: 1m
    input_series:
      - {series: 'up{job="streamdetect",instance="a"}', values: 1x10 0x2 1x170}
      - {series: 'streamdetect_ready{job="streamdetect",instance="a"}', values: 1x10 0x5 1x170}
      - {series: 'streamdetect_partitions{job="streamdetect",instance="a"}', values: 8x10 0x5 8x170}
      - {series: 'streamdetect_group_partitions{job="streamdetect",instance="a"}', values: 8x180}
      - {series: 'streamdetect_process_start_time_seconds{job="streamdetect",instance="a"}', values: 0x10 660x170}
      - {series: 'streamdetect_lag_seconds{job="streamdetect",instance="a"}', values: 1x10 400x5 1x170}
      - {series: 'streamdetect_lag_messages{job="streamdetect",instance="a",stage="scoring"}', values: 3x180}
      - {series: 'streamdetect_points_total{job="streamdetect",instance="a"}', values: 0+1000x10 0+1000x170}
      - {series: 'streamdetect_messages_rejected_total{job="streamdetect",instance="a"}', values: 0+1x180}
      - {series: 'streamdetect_points_skipped_total{job="streamdetect",instance="a",reason="late"}', values: 0x60 9x120}
      - {series: 'streamdetect_runs_incidents{job="streamdetect",instance="a"}', values: 1x10 0x5 1x170}
      - {series: 'streamdetect_runs_incidents{job="streamdetect",instance="b"}', values: 0x180}
      - {series: 'streamdetect_blocked_partitions{job="streamdetect",instance="a"}', values: 0x40 1x2 0x140}
      - {series: 'streamdetect_commits_total{job="streamdetect",instance="a"}', values: 0+600x180}
      - {series: 'streamdetect_commit_failures_total{job="streamdetect",instance="a"}', values: 0x10 2x170}
      - {series: 'streamdetect_messages_lost_total{job="streamdetect",instance="a"}', values: 0x180}
      - {series: 'streamdetect_alertmanager_posts_total{job="streamdetect",result="failed"}', values: 0+1x180}
      - {series: 'streamdetect_alertmanager_posts_total{job="streamdetect",result="accepted"}', values: 0+9x180}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[3h])', eval_time: 3h, exp_samples: []}

  - name: no instance is known
    interval: 1m
    input_series:
      - {series: 'up{job="node",instance="a"}', values: 1x30}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamdetectAbsent"}', value: 1}

  - name: in a job of any name, a lone daemon that goes down is one alert, and its neighbours none
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods",instance="a"}', values: 1x29 0x30}
      - {series: 'up{job="kubernetes-pods",instance="other"}', values: 0x60}
      - {series: 'streamdetect_ready{job="kubernetes-pods",instance="a"}', values: 1x29 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 25m, exp_samples: []}
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="StreamdetectDown"}', value: 1}

  - name: one instance is down, and the other cannot take over
    interval: 1m
    input_series:
      - {series: 'up{job="streamdetect",instance="a"}', values: 1 0x29}
      - {series: 'streamdetect_ready{job="streamdetect",instance="a"}', values: 1 stale}
      - {series: 'streamdetect_ready{job="streamdetect",instance="b"}', values: 0x30}
      - {series: 'streamdetect_runs_incidents{job="streamdetect",instance="b"}', values: 0x30}
      - {series: 'streamdetect_partitions{job="streamdetect",instance="b"}', values: 4x30}
      - {series: 'streamdetect_group_partitions{job="streamdetect",instance="b"}', values: 8x30}
      - {series: 'streamdetect_points_total{job="streamdetect",instance="b"}', values: 0x30}
      - {series: 'streamdetect_process_start_time_seconds{job="streamdetect",instance="b"}', values: 0+60x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamdetectDown"}', value: 1}
          - {labels: '{alertname="StreamdetectNotReady"}', value: 1}
          - {labels: '{alertname="StreamdetectPartitionsUnscored"}', value: 1}
          - {labels: '{alertname="StreamdetectNoIncidentStage"}', value: 1}
          - {labels: '{alertname="StreamdetectNoPoints"}', value: 1}
          - {labels: '{alertname="StreamdetectRestarting"}', value: 1}

  - name: overload and bad input
    interval: 1m
    input_series:
      - {series: 'streamdetect_ready{job="streamdetect"}', values: 1x30}
      - {series: 'streamdetect_lag_seconds{job="streamdetect"}', values: 0+60x30}
      - {series: 'streamdetect_lag_messages{job="streamdetect",stage="scoring"}', values: 0+500x30}
      - {series: 'streamdetect_points_total{job="streamdetect"}', values: 0+1000x30}
      - {series: 'streamdetect_messages_rejected_total{job="streamdetect",reason="bad_json"}', values: 0+20x30}
      - {series: 'streamdetect_points_skipped_total{job="streamdetect",reason="late"}', values: 0+100x30}
      - {series: 'streamdetect_points_skipped_total{job="streamdetect",reason="series_limit"}', values: 0+1x30}
      - {series: 'streamdetect_commits_total{job="streamdetect"}', values: 0+100x30}
      - {series: 'streamdetect_commit_failures_total{job="streamdetect"}', values: 0+20x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamdetectInputLagging"}', value: 1}
          - {labels: '{alertname="StreamdetectScoringLagging"}', value: 1}
          - {labels: '{alertname="StreamdetectRejectingMessages"}', value: 1}
          - {labels: '{alertname="StreamdetectSkippingLatePoints"}', value: 1}
          - {labels: '{alertname="StreamdetectSeriesLimitReached"}', value: 1}
          - {labels: '{alertname="StreamdetectCommitsFailing"}', value: 1}

  - name: a blocked partition and evictions, one late host in a large fleet (a), and one burst of late points (b)
    interval: 1m
    input_series:
      - {series: 'streamdetect_ready{job="a"}', values: 1x60}
      - {series: 'streamdetect_blocked_partitions{job="a"}', values: 1x60}
      - {series: 'streamdetect_points_total{job="a"}', values: 0+1000000x60}
      - {series: 'streamdetect_points_skipped_total{job="a",reason="late"}', values: 0+6x60}
      - {series: 'streamdetect_points_skipped_total{job="a",reason="evicted"}', values: 0+1x60}
      - {series: 'streamdetect_points_skipped_total{job="a",reason="series_limit"}', values: 0x60}
      - {series: 'streamdetect_points_total{job="b"}', values: 0+1000x60}
      - {series: 'streamdetect_points_skipped_total{job="b",reason="late"}', values: 0x39 5000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="StreamdetectInputBlocked"}', value: 1}
          - {labels: '{alertname="StreamdetectSeriesLimitReached"}', value: 1}
          - {labels: '{alertname="StreamdetectSkippingLatePoints"}', value: 2}

  - name: losses before the first scrape (a) and later (b) alert for an hour
    interval: 1m
    input_series:
      - {series: 'streamdetect_ready{job="streamdetect",instance="a"}', values: 1x120}
      - {series: 'streamdetect_process_start_time_seconds{job="streamdetect",instance="a"}', values: 0x120}
      - {series: 'streamdetect_messages_lost_total{job="streamdetect",instance="a",topic="m"}', values: 70x120}
      - {series: 'streamdetect_snapshots_damaged_total{job="streamdetect",instance="a"}', values: 1x120}
      - {series: 'streamdetect_messages_lost_total{job="streamdetect",instance="b",topic="m"}', values: 0x9 5x110}
      - {series: 'streamdetect_snapshots_damaged_total{job="streamdetect",instance="b"}', values: 0x9 1x110}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamdetectMessagesLost"}', value: 2}
          - {labels: '{alertname="StreamdetectSnapshotDamaged"}', value: 2}
      - {expr: *firing, eval_time: 90m, exp_samples: []}

  - name: a refused reload, and one of two Alertmanagers away
    interval: 1m
    input_series:
      - {series: 'streamdetect_ready{job="streamdetect"}', values: 1x30}
      - {series: 'streamdetect_config_last_reload_successful{job="streamdetect"}', values: 1x9 0x20}
      - {series: 'streamdetect_alertmanager_posts_total{alertmanager="a",result="failed"}', values: 0+30x30}
      - {series: 'streamdetect_alertmanager_posts_total{alertmanager="a",result="accepted"}', values: 7x30}
      - {series: 'streamdetect_alertmanager_posts_total{alertmanager="b",result="failed"}', values: 0x30}
      - {series: 'streamdetect_alertmanager_posts_total{alertmanager="b",result="accepted"}', values: 0+2x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamdetectConfigRefused"}', value: 1}
          - {labels: '{alertname="StreamdetectAlertsNotDelivered"}', value: 1}
