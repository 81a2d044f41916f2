# For Debian's prometheus-sql-exporter:
#   prometheus-sql-exporter -config.file sql_exporter.yml
# Connect as a member of pg_monitor, to a database that has the extension.
# Metrics are named sql_<query>, with the value's name in the label "col".
# alerts.yml has rules for them.  After a change, run scripts/make_exporter_queries.py,
# which makes the other exporters' files from this one.
jobs:
  - name: bulk_io
    interval: 15s
    connections:
      - 'postgres://monitor@/postgres?host=/var/run/postgresql&sslmode=disable'
    queries:
      - name: bulk_io_totals
        help: Counters that only rise; times are in milliseconds
        values: [checkpoints, restartpoints, failed_checkpoints, flushes, fallbacks, buffers_written,
                 buffers_left_to_core, writes, files_synced, write_time, sleep_time, sync_time]
        query: SELECT * FROM bulk_io_totals

      - name: bulk_io_last_checkpoint
        help: The newest checkpoint or restartpoint; times are in milliseconds
        labels: [kind, cause, elevator]
        values: [buffers_planned, sync_time, files_synced, wal_bytes]
        allow_zero_rows: true
        query: SELECT * FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1

      - name: bulk_io_age
        help: Seconds and WAL since the last completed checkpoint or restartpoint began, and checkpoint_timeout in seconds
        values: [seconds, wal_bytes, checkpoint_timeout]
        query: |
          SELECT extract(epoch FROM now() - checkpoint_time)::float8 AS seconds,
                 (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - redo_lsn)::float8 AS wal_bytes,
                 extract(epoch FROM current_setting('checkpoint_timeout')::interval)::float8 AS checkpoint_timeout
          FROM pg_control_checkpoint()

      - name: bulk_io_last_hour
        help: The checkpoints of the last hour, and the milliseconds that commits took before and during them
        values: [ceilings_exceeded, commit_latency_before, commit_latency_during, commit_latency_max]
        query: |
          SELECT count(ceiling_exceeded) AS ceilings_exceeded,
                 coalesce(avg(commit_latency_before), 'NaN') AS commit_latency_before,
                 coalesce(avg(commit_latency_during), 'NaN') AS commit_latency_during,
                 coalesce(max(commit_latency_max), 'NaN') AS commit_latency_max
          FROM bulk_io_checkpoints WHERE finished_at > now() - interval '1 hour'

      - name: bulk_io_deadline
        help: Each limit on shutdown or recovery and its estimate, in milliseconds, and whether it is at risk
        labels: [setting]
        values: [time_limit, estimated_time, at_risk, times_at_risk]
        query: |
          SELECT setting, coalesce(time_limit, 'NaN') AS time_limit, coalesce(estimated_time, 'NaN') AS estimated_time,
                 coalesce(at_risk, false)::int AS at_risk, times_at_risk
          FROM bulk_io_deadlines

      - name: bulk_io_progress
        help: The running checkpoint, or zeroes; lateness is in milliseconds
        values: [running, buffers_done, buffers_total, lateness]
        query: |
          SELECT count(*) AS running,
                 coalesce(max(buffers_done), 0) AS buffers_done,
                 coalesce(max(buffers_total), 0) AS buffers_total,
                 coalesce(max(lateness), 0) AS lateness
          FROM bulk_io_progress

      - name: bulk_io_backlog
        help: Dirty bytes, and the estimated milliseconds that a shutdown would write for
        values: [dirty_bytes, estimated_shutdown_time]
        query: |
          SELECT dirty_bytes, coalesce(estimated_shutdown_time, 'NaN') AS estimated_shutdown_time
          FROM bulk_io_backlog

      - name: bulk_io_feature
        help: 1 for each feature that is active, and for each that should be but is not
        labels: [feature]
        values: [active, has_problem]
        query: SELECT feature, active::int, (state = 'problem')::int AS has_problem FROM bulk_io_status()

      # This exporter has no type for a histogram.  Prometheus needs only these three names and "le".
      - name: bulk_io_commit_seconds_bucket
        help: How long the clients' commits took
        labels: [le]
        values: [commits]
        query: |
          SELECT CASE shorter_than WHEN 'Infinity' THEN '+Inf' ELSE (shorter_than::numeric / 1000)::float8::text END AS le,
                 commits
          FROM bulk_io_commit_histogram

      - name: bulk_io_commit_seconds_sum
        help: The seconds that the clients' commits took
        values: [seconds]
        query: SELECT max(total_time) / 1000 AS seconds FROM bulk_io_commit_histogram

      - name: bulk_io_commit_seconds_count
        help: The clients' commits
        values: [commits]
        query: SELECT max(commits) AS commits FROM bulk_io_commit_histogram

      - name: bulk_io_stalls_total
        help: The clients' stalls
        labels: [cause]
        values: [stalls]
        query: SELECT cause, stalls FROM bulk_io_stall_totals

      - name: bulk_io_stall_seconds_total
        help: The seconds that the clients' stalls lasted
        labels: [cause]
        values: [seconds]
        query: SELECT cause, stall_time / 1000 AS seconds FROM bulk_io_stall_totals

      - name: bulk_io_delayed_commits_total
        help: The commits that stalls delayed
        labels: [cause]
        values: [commits]
        query: SELECT cause, commits_delayed AS commits FROM bulk_io_stall_totals

      # With two minutes, no wait falls between two scrapes that are a minute apart.
      # bulk_io_latency has the same figures, but would make a row of each period that is kept.
      - name: bulk_io_recent_waits
        help: Of the last two minutes, the longest wait for a commit or a read, and the share with bulk_io.enabled on
        values: [longest_seconds, enabled_share]
        query: |
          SELECT coalesce(longest_wait, 0) / 1000 AS longest_seconds, coalesce(enabled_share, 'NaN') AS enabled_share
          FROM bulk_io_compare('empty', tstzrange(now() - interval '2 minutes', NULL))
          WHERE span = 'after'
