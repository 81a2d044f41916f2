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
