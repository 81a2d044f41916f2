\echo Use "ALTER EXTENSION bulk_io_elevator UPDATE TO '1.2'" to load this file. \quit

CREATE FUNCTION bulk_io_version()
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
REVOKE ALL ON FUNCTION bulk_io_version() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bulk_io_version() TO pg_monitor;
