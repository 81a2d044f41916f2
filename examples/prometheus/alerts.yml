# Alerts on the metrics of sql_exporter.yml.  Name this file under rule_files in prometheus.yml.
groups:
  - name: bulk_io
    rules:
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
