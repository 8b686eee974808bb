# The daemon's own health. Its incidents reach Alertmanager directly, and need no rule.
# The rules take one job to be one consumer group.
groups:
  - name: streamdetect
    rules:
      # A target counts as the daemon if it has been one, as its job may be any: kubernetes-pods, say.
      - alert: StreamdetectDown
        expr: up == 0 and on (job, instance) last_over_time(streamdetect_ready[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer scrapes. Check that it runs, and read its log.

      - alert: StreamdetectAbsent
        expr: absent(streamdetect_ready) unless on () ALERTS{alertname="StreamdetectDown"}
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus scrapes no instance of the daemon. Check the deployment and the scrape config.

      - alert: StreamdetectNotReady
        expr: streamdetect_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The daemon is not scoring. Its /readyz and its log say what it is waiting for.

      - alert: StreamdetectPartitionsUnscored
        expr: sum by (job) (streamdetect_partitions) < max by (job) (streamdetect_group_partitions)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: No scraped instance scores some of the partitions. Look for one that is stuck or not scraped.

      - alert: StreamdetectNoIncidentStage
        expr: max by (job) (streamdetect_runs_incidents) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No scraped instance finds incidents, so nobody is paged. Look for one that is stuck or not scraped.

      - alert: StreamdetectInputBlocked
        expr: streamdetect_blocked_partitions > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A producer's open transaction holds up an input partition. The log names it; end that producer.

      - alert: StreamdetectRestarting
        expr: changes(streamdetect_process_start_time_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The daemon keeps restarting. Check its memory limit, and read its log.

      - alert: StreamdetectInputLagging
        expr: streamdetect_lag_seconds > 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The input is read over 5 minutes late, and so are events. Read the log, or add instances.

      - alert: StreamdetectScoringLagging
        expr: streamdetect_lag_messages{stage="scoring"} > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Scoring does not keep up with the input. Add instances.

      - alert: StreamdetectNoPoints
        expr: sum by (job) (increase(streamdetect_points_total[2h])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No point has been scored for a long time. Check the producers, and run `streamdetect check`.

      - alert: StreamdetectRejectingMessages
        expr: |
          sum by (job) (rate(streamdetect_messages_rejected_total[10m]))
            > 0.01 * sum by (job) (rate(streamdetect_points_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Many messages cannot be read. The dead-letter topic has each with its reason.

      # One late host is a small share of a fleet, so any that goes on counts. So does a large burst.
      - alert: StreamdetectSkippingLatePoints
        expr: |
          sum by (job) (increase(streamdetect_points_skipped_total{reason=~"late|stray_time"}[10m])) > 0
            or sum by (job) (increase(streamdetect_points_skipped_total{reason=~"late|stray_time"}[30m]))
              > 0.01 * sum by (job) (increase(streamdetect_points_total[30m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Points come too late, or with a wrong time. Check the senders' clocks, key by series, or raise kafka.reorder_wait.

      - alert: StreamdetectSeriesLimitReached
        expr: sum without (reason) (increase(streamdetect_points_skipped_total{reason=~"series_limit|evicted"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Series are refused or pushed out. Ignore some by a rule, or raise series.max_per_partition.

      # These two counters mostly rise during a start, before the first scrape, where increase() sees nothing.
      - alert: StreamdetectMessagesLost
        expr: |
          increase(streamdetect_messages_lost_total[1h]) > 0
            or (streamdetect_messages_lost_total > 0
              and on (job, instance) time() - streamdetect_process_start_time_seconds < 3600)
        labels: {severity: warning}
        annotations:
          summary: Retention deleted messages before they were read. Keep the topic longer, or lessen the lag.

      - alert: StreamdetectSnapshotDamaged
        expr: |
          increase(streamdetect_snapshots_damaged_total[1h]) > 0
            or (streamdetect_snapshots_damaged_total > 0
              and on (job, instance) time() - streamdetect_process_start_time_seconds < 3600)
        labels: {severity: warning}
        annotations:
          summary: A snapshot did not verify. Check that nothing else writes to the state topic, or cuts it.

      - alert: StreamdetectCommitsFailing
        expr: rate(streamdetect_commit_failures_total[10m]) > 0.1 * rate(streamdetect_commits_total[10m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Many commits fail and are redone. Check the brokers, and look for repeated rebalances.

      - alert: StreamdetectConfigRefused
        expr: streamdetect_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A reload was refused, and a restart may fail on the same file. The log says what is wrong.

      - alert: StreamdetectAlertsNotDelivered
        expr: |
          increase(streamdetect_alertmanager_posts_total{result="failed"}[5m]) > 0
            unless ignoring (result) increase(streamdetect_alertmanager_posts_total{result="accepted"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An Alertmanager does not take the daemon's alerts. The daemon's log says why.
