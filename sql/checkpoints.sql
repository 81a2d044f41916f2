CREATE EXTENSION bulk_io_elevator;
SELECT * FROM bulk_io_elevators;
SELECT feature, active FROM bulk_io_status() WHERE feature NOT IN ('libaio', 'overlapped_sync', 'yield', 'checkpoints', 'checkpoint_statistics', 'combined_writes', 'page_cache', 'dirty_files', 'writeback', 'preallocate_wal', 'bulk_work');

CREATE TABLE pages (id int, pad text) WITH (fillfactor = 10, autovacuum_enabled = off);
INSERT INTO pages SELECT g, repeat('x', 500) FROM generate_series(1, 300) g;
CHECKPOINT;
SELECT bulk_io_reset();

SET bulk_io.elevator = 'sorted';
SET bulk_io.combine_limit = '64kB';
UPDATE pages SET id = id + 1;
CHECKPOINT;

BEGIN;
SET LOCAL bulk_io.elevator = 'fifo';
SET LOCAL bulk_io.engine = 'single';
UPDATE pages SET id = id + 1;
CHECKPOINT;
COMMIT;

UPDATE pages SET id = id + 1;
CHECKPOINT;

SET bulk_io.elevator = 'off';
UPDATE pages SET id = id + 1;
CHECKPOINT;

SELECT kind, cause, requested_by = pg_backend_pid() AS mine, elevator, engine,
       buffers_planned = c.buffers_written + buffers_left_to_core AS adds_up,
       r.buffers_written, r.writes, backward_seeks IS NULL AS unobserved
FROM bulk_io_checkpoints c
LEFT JOIN bulk_io_checkpoint_relations r ON checkpoint_id = id AND relation = 'pages'::regclass
ORDER BY id;

SELECT checkpoints, (buffers_written, writes) =
       (SELECT sum(buffers_written)::bigint, sum(writes)::bigint FROM bulk_io_checkpoints) AS agree
FROM bulk_io_totals;

-- A reset forgets everything, but ids go on rising.
SELECT max(id) AS last_id, now() AS before FROM bulk_io_checkpoints \gset
SELECT bulk_io_reset();
SELECT checkpoints, writes, stats_reset >= :'before' AS stamped,
       (SELECT count(*) FROM bulk_io_checkpoints) AS rows
FROM bulk_io_totals;
CHECKPOINT;
SELECT id - :last_id AS step FROM bulk_io_checkpoints;

DROP TABLE pages;
DROP EXTENSION bulk_io_elevator;
