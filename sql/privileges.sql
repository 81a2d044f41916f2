CREATE EXTENSION bulk_io_elevator;
CREATE ROLE regress_bulk_io_nobody;
CREATE ROLE regress_bulk_io_monitor IN ROLE pg_monitor;
CREATE ROLE regress_bulk_io_checkpoint IN ROLE pg_checkpoint;

-- Every function and view, and who may use it.
SELECT name, array_agg(role ORDER BY role) FILTER (WHERE allowed) AS roles
FROM unnest('{nobody,monitor,checkpoint}'::text[]) role,
LATERAL (SELECT proname || '()', has_function_privilege('regress_bulk_io_' || role, oid, 'EXECUTE')
         FROM pg_proc WHERE proname LIKE 'bulk\_io\_%'
         UNION ALL
         SELECT relname, has_table_privilege('regress_bulk_io_' || role, oid, 'SELECT')
         FROM pg_class WHERE relname LIKE 'bulk\_io\_%') objects (name, allowed)
GROUP BY name ORDER BY name COLLATE "C";

SET ROLE regress_bulk_io_nobody;
SELECT * FROM bulk_io_checkpoint_relations;
SELECT bulk_io_flush();
SET bulk_io.elevator = 'fifo';
CHECKPOINT;

SET ROLE regress_bulk_io_checkpoint;
SELECT bulk_io_flush() >= 0 AS flushed;
SET bulk_io.elevator = 'sorted';
CHECKPOINT;

SET ROLE regress_bulk_io_monitor;
SELECT elevator FROM bulk_io_checkpoints WHERE requested_by = pg_backend_pid();
SELECT bulk_io_reset();

RESET ROLE;
GRANT EXECUTE ON FUNCTION bulk_io_reset() TO regress_bulk_io_monitor;
SET ROLE regress_bulk_io_monitor;
SELECT bulk_io_reset();
RESET ROLE;

DROP EXTENSION bulk_io_elevator;
DROP ROLE regress_bulk_io_nobody, regress_bulk_io_monitor, regress_bulk_io_checkpoint;
