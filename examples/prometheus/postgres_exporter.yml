# Made from sql_exporter.yml by scripts/make_exporter_queries.py; do not edit.
#   prometheus-postgres-exporter --extend.query-path postgres_exporter.yml
# Connect as a member of pg_monitor, to a database that has the extension.
# The rules and the dashboard need the relabelling in prometheus.yml.
sql_bulk_io_totals:
  query: |
    SELECT v.col, v.value AS "value"
    FROM (
      SELECT * FROM bulk_io_totals
    ) q, LATERAL (VALUES
      ('checkpoints', q."checkpoints"::float8),
      ('restartpoints', q."restartpoints"::float8),
      ('failed_checkpoints', q."failed_checkpoints"::float8),
      ('flushes', q."flushes"::float8),
      ('fallbacks', q."fallbacks"::float8),
      ('buffers_written', q."buffers_written"::float8),
      ('buffers_left_to_core', q."buffers_left_to_core"::float8),
      ('writes', q."writes"::float8),
      ('files_synced', q."files_synced"::float8),
      ('write_time', q."write_time"::float8),
      ('sleep_time', q."sleep_time"::float8),
      ('sync_time', q."sync_time"::float8)
    ) v (col, value)
  metrics:
  - col:
      usage: LABEL
  - value:
      usage: GAUGE
      description: Counters that only rise; times are in milliseconds
  master: true
sql_bulk_io_last_checkpoint:
  query: |
    SELECT q."kind", q."cause", q."elevator", v.col, v.value AS "value"
    FROM (
      SELECT * FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1
    ) q, LATERAL (VALUES
      ('buffers_planned', q."buffers_planned"::float8),
      ('sync_time', q."sync_time"::float8),
      ('files_synced', q."files_synced"::float8),
      ('wal_bytes', q."wal_bytes"::float8)
    ) v (col, value)
  metrics:
  - kind:
      usage: LABEL
  - cause:
      usage: LABEL
  - elevator:
      usage: LABEL
  - col:
      usage: LABEL
  - value:
      usage: GAUGE
      description: The newest checkpoint or restartpoint; times are in milliseconds
  master: true
sql_bulk_io_age:
  query: |
    SELECT v.col, v.value AS "value"
    FROM (
      SELECT extract(epoch FROM now() - checkpoint_time)::float8 AS seconds,
             (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - redo_lsn)::float8 AS wal_bytes,
             extract(epoch FROM current_setting('checkpoint_timeout')::interval)::float8 AS checkpoint_timeout
      FROM pg_control_checkpoint()
    ) q, LATERAL (VALUES
      ('seconds', q."seconds"::float8),
      ('wal_bytes', q."wal_bytes"::float8),
      ('checkpoint_timeout', q."checkpoint_timeout"::float8)
    ) v (col, value)
  metrics:
  - col:
      usage: LABEL
  - value:
      usage: GAUGE
      description: Seconds and WAL since the last completed checkpoint or restartpoint began, and checkpoint_timeout in seconds
  master: true
sql_bulk_io_last_hour:
  query: |
    SELECT v.col, v.value AS "value"
    FROM (
      SELECT count(ceiling_exceeded) AS ceilings_exceeded,
             coalesce(avg(commit_latency_before), 'NaN') AS commit_latency_before,
             coalesce(avg(commit_latency_during), 'NaN') AS commit_latency_during,
             coalesce(max(commit_latency_max), 'NaN') AS commit_latency_max
      FROM bulk_io_checkpoints WHERE finished_at > now() - interval '1 hour'
    ) q, LATERAL (VALUES
      ('ceilings_exceeded', q."ceilings_exceeded"::float8),
      ('commit_latency_before', q."commit_latency_before"::float8),
      ('commit_latency_during', q."commit_latency_during"::float8),
      ('commit_latency_max', q."commit_latency_max"::float8)
    ) v (col, value)
  metrics:
  - col:
      usage: LABEL
  - value:
      usage: GAUGE
      description: The checkpoints of the last hour, and the milliseconds that commits took before and during them
  master: true
sql_bulk_io_deadline:
  query: |
    SELECT q."setting", v.col, v.value AS "value"
    FROM (
      SELECT setting, coalesce(time_limit, 'NaN') AS time_limit, coalesce(estimated_time, 'NaN') AS estimated_time,
             coalesce(at_risk, false)::int AS at_risk, times_at_risk
      FROM bulk_io_deadlines
    ) q, LATERAL (VALUES
      ('time_limit', q."time_limit"::float8),
      ('estimated_time', q."estimated_time"::float8),
      ('at_risk', q."at_risk"::float8),
      ('times_at_risk', q."times_at_risk"::float8)
    ) v (col, value)
  metrics:
  - setting:
      usage: LABEL
  - col:
      usage: LABEL
  - value:
      usage: GAUGE
      description: Each limit on shutdown or recovery and its estimate, in milliseconds, and whether it is at risk
  master: true
sql_bulk_io_progress:
  query: |
    SELECT v.col, v.value AS "value"
    FROM (
      SELECT count(*) AS running,
             coalesce(max(buffers_done), 0) AS buffers_done,
             coalesce(max(buffers_total), 0) AS buffers_total,
             coalesce(max(lateness), 0) AS lateness
      FROM bulk_io_progress
    ) q, LATERAL (VALUES
      ('running', q."running"::float8),
      ('buffers_done', q."buffers_done"::float8),
      ('buffers_total', q."buffers_total"::float8),
      ('lateness', q."lateness"::float8)
    ) v (col, value)
  metrics:
  - col:
      usage: LABEL
  - value:
      usage: GAUGE
      description: The running checkpoint, or zeroes; lateness is in milliseconds
  master: true
sql_bulk_io_backlog:
  query: |
    SELECT v.col, v.value AS "value"
    FROM (
      SELECT dirty_bytes, coalesce(estimated_shutdown_time, 'NaN') AS estimated_shutdown_time
      FROM bulk_io_backlog
    ) q, LATERAL (VALUES
      ('dirty_bytes', q."dirty_bytes"::float8),
      ('estimated_shutdown_time', q."estimated_shutdown_time"::float8)
    ) v (col, value)
  metrics:
  - col:
      usage: LABEL
  - value:
      usage: GAUGE
      description: Dirty bytes, and the estimated milliseconds that a shutdown would write for
  master: true
sql_bulk_io_feature:
  query: |
    SELECT q."feature", v.col, v.value AS "value"
    FROM (
      SELECT feature, active::int, (state = 'problem')::int AS has_problem FROM bulk_io_status()
    ) q, LATERAL (VALUES
      ('active', q."active"::float8),
      ('has_problem', q."has_problem"::float8)
    ) v (col, value)
  metrics:
  - feature:
      usage: LABEL
  - col:
      usage: LABEL
  - value:
      usage: GAUGE
      description: 1 for each feature that is active, and for each that should be but is not
  master: true
sql_bulk_io_commit:
  query: |
    SELECT array_agg(le::float8 ORDER BY le::float8) FILTER (WHERE le <> '+Inf') AS "seconds",
           array_agg("commits" ORDER BY le::float8) FILTER (WHERE le <> '+Inf') AS "seconds_bucket",
           max("commits") AS "seconds_count",
           max(s."seconds") AS "seconds_sum"
    FROM (
      SELECT CASE shorter_than WHEN 'Infinity' THEN '+Inf' ELSE (shorter_than::numeric / 1000)::float8::text END AS le,
             commits
      FROM bulk_io_commit_histogram
    ) b, (
      SELECT max(total_time) / 1000 AS seconds FROM bulk_io_commit_histogram
    ) s
  metrics:
  - seconds:
      usage: HISTOGRAM
      description: How long the clients' commits took
  master: true
sql_bulk_io_stalls:
  query: |
    SELECT q."cause", v.col, v.value AS "total"
    FROM (
      SELECT cause, stalls FROM bulk_io_stall_totals
    ) q, LATERAL (VALUES
      ('stalls', q."stalls"::float8)
    ) v (col, value)
  metrics:
  - cause:
      usage: LABEL
  - col:
      usage: LABEL
  - total:
      usage: COUNTER
      description: The clients' stalls
  master: true
sql_bulk_io_stall_seconds:
  query: |
    SELECT q."cause", v.col, v.value AS "total"
    FROM (
      SELECT cause, stall_time / 1000 AS seconds FROM bulk_io_stall_totals
    ) q, LATERAL (VALUES
      ('seconds', q."seconds"::float8)
    ) v (col, value)
  metrics:
  - cause:
      usage: LABEL
  - col:
      usage: LABEL
  - total:
      usage: COUNTER
      description: The seconds that the clients' stalls lasted
  master: true
sql_bulk_io_delayed_commits:
  query: |
    SELECT q."cause", v.col, v.value AS "total"
    FROM (
      SELECT cause, commits_delayed AS commits FROM bulk_io_stall_totals
    ) q, LATERAL (VALUES
      ('commits', q."commits"::float8)
    ) v (col, value)
  metrics:
  - cause:
      usage: LABEL
  - col:
      usage: LABEL
  - total:
      usage: COUNTER
      description: The commits that stalls delayed
  master: true
sql_bulk_io_recent:
  query: |
    SELECT v.col, v.value AS "waits"
    FROM (
      SELECT coalesce(longest_wait, 0) / 1000 AS longest_seconds, coalesce(enabled_share, 'NaN') AS enabled_share
      FROM bulk_io_compare('empty', tstzrange(now() - interval '2 minutes', NULL))
      WHERE span = 'after'
    ) q, LATERAL (VALUES
      ('longest_seconds', q."longest_seconds"::float8),
      ('enabled_share', q."enabled_share"::float8)
    ) v (col, value)
  metrics:
  - col:
      usage: LABEL
  - waits:
      usage: GAUGE
      description: Of the last two minutes, the longest wait for a commit or a read, and the share with bulk_io.enabled on
  master: true
