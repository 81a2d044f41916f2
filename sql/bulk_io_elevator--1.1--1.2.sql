\echo Use "ALTER EXTENSION bulk_io_elevator UPDATE TO '1.2'" to load this file. \quit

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
