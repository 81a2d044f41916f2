\echo Use "CREATE EXTENSION bulk_io_elevator" to load this file. \quit

-- The library fills columns by position.  No command adds one to a function that
-- users' views depend on, so new figures go in new functions and views.

CREATE FUNCTION bulk_io_checkpoints(
    OUT id bigint,
    OUT kind text,
    OUT cause text,
    OUT requested_by integer,
    OUT started_at timestamptz,
    OUT finished_at timestamptz,
    OUT elevator text,
    OUT engine text,
    OUT buffers_planned bigint,
    OUT buffers_written bigint,
    OUT buffers_left_to_core bigint,
    OUT writes bigint,
    OUT tablespace_switches bigint,
    OUT sequential_writes bigint,
    OUT backward_seeks bigint,
    OUT file_switches bigint,
    OUT sort_time float8,
    OUT write_time float8,
    OUT sleep_time float8,
    OUT sync_time float8,
    OUT files_synced bigint,
    OUT fallback text,
    OUT write_latency_p50 float8,
    OUT write_latency_p95 float8,
    OUT write_latency_p99 float8,
    OUT write_latency_max float8,
    OUT sync_engine text,
    OUT sync_latency_p50 float8,
    OUT sync_latency_p95 float8,
    OUT sync_latency_p99 float8,
    OUT sync_latency_max float8,
    OUT slowest_file text,
    OUT wal_bytes bigint,
    OUT wal_fpi bigint,
    OUT staggered boolean,
    OUT stagger_groups integer,
    OUT not_staggered_reason text,
    OUT commit_latency_before float8,
    OUT commit_latency_during float8,
    OUT yield_time float8,
    OUT throttle_time float8,
    OUT ceiling_exceeded text,
    OUT commit_latency_max float8,
    OUT bytes_drained bigint,
    OUT requested_by_user text,
    OUT requested_by_application text,
    OUT requested_by_command text,
    OUT backend_writes bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_checkpoints() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_checkpoints() TO pg_monitor;
CREATE VIEW bulk_io_checkpoints AS SELECT * FROM bulk_io_checkpoints();
GRANT SELECT ON bulk_io_checkpoints TO pg_monitor;

CREATE FUNCTION bulk_io_checkpoint_tablespaces(
    OUT checkpoint_id bigint,
    OUT tablespace_oid oid,
    OUT tablespace text,
    OUT buffers_written bigint,
    OUT writes bigint,
    OUT files_synced bigint,
    OUT sync_time float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_checkpoint_tablespaces() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_checkpoint_tablespaces() TO pg_monitor;
CREATE VIEW bulk_io_checkpoint_tablespaces AS SELECT * FROM bulk_io_checkpoint_tablespaces();
GRANT SELECT ON bulk_io_checkpoint_tablespaces TO pg_monitor;

CREATE FUNCTION bulk_io_checkpoint_relations(
    OUT checkpoint_id bigint,
    OUT tablespace_oid oid,
    OUT tablespace text,
    OUT database_oid oid,
    OUT database text,
    OUT relfilenode oid,
    OUT relation regclass,
    OUT buffers_written bigint,
    OUT writes bigint,
    OUT files_synced bigint,
    OUT sync_time float8,
    OUT partitions integer,
    OUT is_remainder boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_checkpoint_relations() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_checkpoint_relations() TO pg_monitor;
CREATE VIEW bulk_io_checkpoint_relations AS SELECT * FROM bulk_io_checkpoint_relations();
GRANT SELECT ON bulk_io_checkpoint_relations TO pg_monitor;

CREATE FUNCTION bulk_io_last_writes(
    OUT checkpoint_id bigint,
    OUT write_number bigint,
    OUT elapsed float8,
    OUT tablespace_oid oid,
    OUT tablespace text,
    OUT database_oid oid,
    OUT database text,
    OUT relfilenode oid,
    OUT relation regclass,
    OUT fork text,
    OUT block bigint,
    OUT blocks integer)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_last_writes() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_last_writes() TO pg_monitor;
CREATE VIEW bulk_io_last_writes AS SELECT * FROM bulk_io_last_writes();
GRANT SELECT ON bulk_io_last_writes TO pg_monitor;

CREATE FUNCTION bulk_io_flushes(
    OUT id bigint,
    OUT kind text,
    OUT cause text,
    OUT requested_by integer,
    OUT started_at timestamptz,
    OUT finished_at timestamptz,
    OUT elevator text,
    OUT engine text,
    OUT buffers_planned bigint,
    OUT buffers_written bigint,
    OUT buffers_left_to_core bigint,
    OUT writes bigint,
    OUT tablespace_switches bigint,
    OUT sequential_writes bigint,
    OUT backward_seeks bigint,
    OUT file_switches bigint,
    OUT sort_time float8,
    OUT write_time float8,
    OUT sleep_time float8,
    OUT sync_time float8,
    OUT files_synced bigint,
    OUT fallback text,
    OUT write_latency_p50 float8,
    OUT write_latency_p95 float8,
    OUT write_latency_p99 float8,
    OUT write_latency_max float8,
    OUT relations integer,
    OUT tablespace_oid oid,
    OUT tablespace text,
    OUT database_oid oid,
    OUT database text,
    OUT relfilenode oid,
    OUT relation regclass,
    OUT yield_time float8,
    OUT throttle_time float8,
    OUT requested_by_user text,
    OUT requested_by_application text,
    OUT requested_by_command text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_flushes() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_flushes() TO pg_monitor;
CREATE VIEW bulk_io_flushes AS SELECT * FROM bulk_io_flushes();
GRANT SELECT ON bulk_io_flushes TO pg_monitor;

CREATE FUNCTION bulk_io_totals(
    OUT checkpoints bigint,
    OUT restartpoints bigint,
    OUT failed_checkpoints bigint,
    OUT flushes bigint,
    OUT fallbacks bigint,
    OUT buffers_written bigint,
    OUT buffers_left_to_core bigint,
    OUT writes bigint,
    OUT files_synced bigint,
    OUT write_time float8,
    OUT sleep_time float8,
    OUT sync_time float8,
    OUT stats_reset timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_totals() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_totals() TO pg_monitor;
CREATE VIEW bulk_io_totals AS SELECT * FROM bulk_io_totals();
GRANT SELECT ON bulk_io_totals TO pg_monitor;

CREATE FUNCTION bulk_io_progress(
    OUT kind text,
    OUT cause text,
    OUT requested_by integer,
    OUT started_at timestamptz,
    OUT elevator text,
    OUT phase text,
    OUT buffers_done bigint,
    OUT buffers_total bigint,
    OUT files_synced bigint,
    OUT lateness float8,
    OUT estimated_finish timestamptz,
    OUT limited_by text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_progress() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_progress() TO pg_monitor;
CREATE VIEW bulk_io_progress AS SELECT * FROM bulk_io_progress();
GRANT SELECT ON bulk_io_progress TO pg_monitor;

CREATE FUNCTION bulk_io_backlog(
    OUT dirty_buffers bigint,
    OUT dirty_bytes bigint,
    OUT unlogged_bytes bigint,
    OUT estimated_checkpoint_time float8,
    OUT estimated_shutdown_time float8,
    OUT estimated_recovery_time float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_backlog() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_backlog() TO pg_monitor;
CREATE VIEW bulk_io_backlog AS SELECT * FROM bulk_io_backlog();
GRANT SELECT ON bulk_io_backlog TO pg_monitor;

CREATE FUNCTION bulk_io_readahead(
    OUT decision text,
    OUT reads bigint,
    OUT bytes_read bigint,
    OUT advice_calls bigint,
    OUT bytes_advised bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_readahead() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_readahead() TO pg_monitor;
CREATE VIEW bulk_io_readahead AS SELECT * FROM bulk_io_readahead();
GRANT SELECT ON bulk_io_readahead TO pg_monitor;

CREATE FUNCTION bulk_io_cleaner(
    OUT active boolean,
    OUT estimated_demand bigint,
    OUT lead integer,
    OUT pages_written bigint,
    OUT writes bigint,
    OUT wakeups bigint,
    OUT bgwriter_writes bigint,
    OUT backend_writes bigint,
    OUT backend_share float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_cleaner() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_cleaner() TO pg_monitor;
CREATE VIEW bulk_io_cleaner AS SELECT * FROM bulk_io_cleaner();
GRANT SELECT ON bulk_io_cleaner TO pg_monitor;

CREATE FUNCTION bulk_io_elevators(
    OUT name text,
    OUT description text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_elevators() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_elevators() TO pg_monitor;
CREATE VIEW bulk_io_elevators AS SELECT * FROM bulk_io_elevators();
GRANT SELECT ON bulk_io_elevators TO pg_monitor;

CREATE FUNCTION bulk_io_status(
    OUT feature text,
    OUT active boolean,
    OUT detail text,
    OUT state text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_status() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_status() TO pg_monitor;

CREATE FUNCTION bulk_io_plan(
    OUT elevator text,
    OUT buffers_planned bigint,
    OUT writes bigint,
    OUT tablespace_switches bigint,
    OUT sequential_writes bigint,
    OUT backward_seeks bigint,
    OUT file_switches bigint,
    OUT sort_time float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_plan() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_plan() TO pg_monitor;

CREATE FUNCTION bulk_io_flush(relation regclass DEFAULT NULL)
RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;
REVOKE ALL ON FUNCTION bulk_io_flush(regclass) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_flush(regclass) TO pg_checkpoint;

CREATE FUNCTION bulk_io_reset()
RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;
REVOKE ALL ON FUNCTION bulk_io_reset() FROM PUBLIC;

CREATE FUNCTION bulk_io_deadlines(
    OUT setting text,
    OUT time_limit float8,
    OUT estimated_time float8,
    OUT at_risk boolean,
    OUT detail text,
    OUT times_at_risk bigint,
    OUT buffers_written bigint,
    OUT checkpoints bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_deadlines() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_deadlines() TO pg_monitor;
CREATE VIEW bulk_io_deadlines AS SELECT * FROM bulk_io_deadlines();
GRANT SELECT ON bulk_io_deadlines TO pg_monitor;

CREATE FUNCTION bulk_io_advice(
    OUT finding text,
    OUT evidence text,
    OUT suggestion text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_advice() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_advice() TO pg_monitor;

CREATE FUNCTION bulk_io_version()
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_version() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_version() TO pg_monitor;

CREATE FUNCTION bulk_io_devices(
    OUT device text,
    OUT tablespaces text[],
    OUT has_wal boolean,
    OUT commit_baseline float8,
    OUT commit_latency float8,
    OUT read_baseline float8,
    OUT read_latency float8,
    OUT depth float8,
    OUT iops float8,
    OUT bytes_per_second float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_devices() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_devices() TO pg_monitor;
CREATE VIEW bulk_io_devices AS SELECT * FROM bulk_io_devices();
GRANT SELECT ON bulk_io_devices TO pg_monitor;

CREATE FUNCTION bulk_io_activity(
    OUT pid integer,
    OUT kind text,
    OUT started_at timestamptz,
    OUT device text,
    OUT tablespace_oid oid,
    OUT tablespace text,
    OUT database_oid oid,
    OUT database text,
    OUT relfilenode oid,
    OUT relation regclass,
    OUT yield_time float8,
    OUT throttle_time float8,
    OUT limited_by text,
    OUT not_slowed_reason text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_activity() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_activity() TO pg_monitor;
CREATE VIEW bulk_io_activity AS SELECT * FROM bulk_io_activity();
GRANT SELECT ON bulk_io_activity TO pg_monitor;

CREATE FUNCTION bulk_io_latency(
    OUT started_at timestamptz,
    OUT duration integer,
    OUT enabled boolean,
    OUT commits bigint,
    OUT commit_p50 float8,
    OUT commit_p99 float8,
    OUT commit_max float8,
    OUT reads bigint,
    OUT read_p50 float8,
    OUT read_p99 float8,
    OUT read_max float8,
    OUT stall_time float8,
    OUT wal_bytes bigint,
    OUT checkpoint_bytes bigint,
    OUT background_bytes bigint,
    OUT vacuum_bytes bigint,
    OUT statement_bytes bigint,
    OUT backup_bytes bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_latency() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_latency() TO pg_monitor;
CREATE VIEW bulk_io_latency AS SELECT * FROM bulk_io_latency();
GRANT SELECT ON bulk_io_latency TO pg_monitor;

CREATE FUNCTION bulk_io_stalls(
    OUT id bigint,
    OUT started_at timestamptz,
    OUT finished_at timestamptz,
    OUT longest_wait float8,
    OUT commits_delayed bigint,
    OUT cause text,
    OUT pid integer,
    OUT command text,
    OUT query_id bigint,
    OUT tablespace_oid oid,
    OUT tablespace text,
    OUT database_oid oid,
    OUT database text,
    OUT relfilenode oid,
    OUT relation regclass,
    OUT relation_oid oid,
    OUT enabled boolean,
    OUT not_slowed_reason text,
    OUT evidence text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_stalls() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_stalls() TO pg_monitor;
CREATE VIEW bulk_io_stalls AS SELECT * FROM bulk_io_stalls();
GRANT SELECT ON bulk_io_stalls TO pg_monitor;

CREATE FUNCTION bulk_io_stall_totals(
    OUT cause text,
    OUT stalls bigint,
    OUT stall_time float8,
    OUT commits_delayed bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_stall_totals() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_stall_totals() TO pg_monitor;
CREATE VIEW bulk_io_stall_totals AS SELECT * FROM bulk_io_stall_totals();
GRANT SELECT ON bulk_io_stall_totals TO pg_monitor;

CREATE FUNCTION bulk_io_commit_histogram(
    OUT shorter_than float8,
    OUT commits bigint,
    OUT total_time float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_commit_histogram() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_commit_histogram() TO pg_monitor;
CREATE VIEW bulk_io_commit_histogram AS SELECT * FROM bulk_io_commit_histogram();
GRANT SELECT ON bulk_io_commit_histogram TO pg_monitor;

CREATE FUNCTION bulk_io_compare(
    before tstzrange,
    after tstzrange,
    OUT span text,
    OUT seconds bigint,
    OUT enabled_share float8,
    OUT commits bigint,
    OUT commit_p99 float8,
    OUT longest_wait float8,
    OUT stalls bigint,
    OUT stall_seconds float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE STRICT PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_compare(tstzrange, tstzrange) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_compare(tstzrange, tstzrange) TO pg_monitor;
