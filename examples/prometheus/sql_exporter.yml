# For Debian's prometheus-sql-exporter:
#   prometheus-sql-exporter -config.file sql_exporter.yml
# Connect as a member of pg_monitor, to a database that has the extension.
# Metrics are named sql_<query>, with the value's name in the label "col".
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
        help: 1 for each feature that is active
        labels: [feature]
        values: [active]
        query: SELECT feature, active::int FROM bulk_io_status()
