\echo Use "ALTER EXTENSION bulk_io_elevator UPDATE TO '1.1'" to load this file. \quit

-- No command adds an output column to a function.  Dropping and creating it
-- would lose the users' grants, and fail on their views, so the catalog is
-- changed in place.  The types are built in, and need no dependencies.
-- The operator || will not do: a user's own, in our schema, would be preferred.
UPDATE pg_catalog.pg_proc
SET proargnames = pg_catalog.array_cat(proargnames, added.names),
    proallargtypes = pg_catalog.array_cat(proallargtypes, added.types::pg_catalog.oid[]),
    proargmodes = pg_catalog.array_cat(
        proargmodes, pg_catalog.array_fill('o'::pg_catalog."char", ARRAY[pg_catalog.cardinality(added.names)]))
FROM (VALUES
    ('bulk_io_checkpoints()'::pg_catalog.regprocedure,
     '{commit_latency_before, commit_latency_during, yield_time, throttle_time,
       ceiling_exceeded, commit_latency_max, bytes_drained,
       requested_by_user, requested_by_application, requested_by_command, backend_writes}'::pg_catalog.text[],
     '{float8, float8, float8, float8, text, float8, int8, text, text, text, int8}'::pg_catalog.regtype[]),
    ('bulk_io_checkpoint_relations()', '{partitions, is_remainder}', '{int4, bool}'),
    ('bulk_io_flushes()',
     '{yield_time, throttle_time, requested_by_user, requested_by_application, requested_by_command}',
     '{float8, float8, text, text, text}'),
    ('bulk_io_status()', '{state}', '{text}'),
    ('bulk_io_progress()', '{limited_by}', '{text}'),
    ('bulk_io_backlog()', '{estimated_recovery_time}', '{float8}')
) AS added (function, names, types)
WHERE pg_proc.oid = added.function::pg_catalog.oid;

CREATE OR REPLACE VIEW bulk_io_checkpoints AS SELECT * FROM bulk_io_checkpoints();
CREATE OR REPLACE VIEW bulk_io_checkpoint_relations AS SELECT * FROM bulk_io_checkpoint_relations();
CREATE OR REPLACE VIEW bulk_io_flushes AS SELECT * FROM bulk_io_flushes();
CREATE OR REPLACE VIEW bulk_io_progress AS SELECT * FROM bulk_io_progress();
CREATE OR REPLACE VIEW bulk_io_backlog AS SELECT * FROM bulk_io_backlog();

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
