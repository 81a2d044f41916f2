# Alerts on the metrics of any of the exporters.  Name this file under rule_files in prometheus.yml.
groups:
  - name: bulk_io
    rules:
      # There is no "for", as a stall is over by the time that it is scraped.  Two brief waits
      # a second apart make one stall of a second, so a wait must have been long too.
      - alert: BulkIOClientsStalled
        expr: >
          increase(sql_bulk_io_stall_seconds_total[5m]) > 1
          and ignoring(col, cause) max_over_time(sql_bulk_io_recent_waits{col="longest_seconds"}[5m]) > 0.25
        labels:
          severity: warning
        annotations:
          summary: >-
            Clients were stalled for about {{ $value | humanizeDuration }} in five minutes.
            The cause: {{ $labels.cause }}. bulk_io_stalls has the time, the command and the relation.

      # However brief each wait, and whichever causes take turns.
      - alert: BulkIOStallsRecurring
        expr: sum without (col, cause) (rate(sql_bulk_io_stall_seconds_total[30m])) > 0.05
        labels:
          severity: warning
        annotations:
          summary: Clients were stalled for {{ $value | humanizePercentage }} of the last half hour. Call bulk_io_advice().

      # An idle server skips its checkpoints, and that is no trouble.
      - alert: BulkIOCheckpointOverdue
        expr: >
          sql_bulk_io_age{col="seconds"} > ignoring(col) 3 * sql_bulk_io_age{col="checkpoint_timeout"}
          and ignoring(col) sql_bulk_io_age{col="wal_bytes"} > 16 * 1024 * 1024
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No checkpoint has completed for three times checkpoint_timeout, although WAL is being written.

      - alert: BulkIOCheckpointLate
        expr: sql_bulk_io_progress{col="lateness"} > 60 * 1000
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The running checkpoint is more than a minute behind its schedule.

      - alert: BulkIOCheckpointFailed
        expr: increase(sql_bulk_io_totals{col="failed_checkpoints"}[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: A checkpoint has failed. The server's log says why.

      - alert: BulkIOCeilingExceeded
        expr: sql_bulk_io_last_hour{col="ceilings_exceeded"} >= 3
        labels:
          severity: info
        annotations:
          summary: Checkpoints keep exceeding a ceiling. The column ceiling_exceeded says why.

      # An episode may begin and end between two scrapes, or go on for hours.
      - alert: BulkIODeadlineAtRisk
        expr: >
          max without (col) (
            increase(sql_bulk_io_deadline{col="times_at_risk"}[15m]) > 0
            or min_over_time(sql_bulk_io_deadline{col="at_risk"}[5m]) == 1
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.setting }} is not being kept, or lately was not. The server's log says why."

      - alert: BulkIOClientsSlowed
        expr: >
          sql_bulk_io_last_hour{col="commit_latency_during"} > ignoring(col) 5 * sql_bulk_io_last_hour{col="commit_latency_before"}
          and ignoring(col) sql_bulk_io_last_hour{col="commit_latency_during"} > 20
        labels:
          severity: warning
        annotations:
          summary: Commits take five times as long during checkpoints. Call bulk_io_advice().

      - alert: BulkIOFeatureFailing
        expr: sql_bulk_io_feature{col="has_problem"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The feature {{ $labels.feature }} should be working, and is not. bulk_io_status() says why."
