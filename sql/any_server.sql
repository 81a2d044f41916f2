-- What holds on every version, with or without the patch.
CREATE EXTENSION bulk_io_elevator;
SELECT feature, active FROM bulk_io_status() WHERE feature IN ('preload', 'checkpoints');

CREATE TABLE pages (id int, pad text) WITH (fillfactor = 10, autovacuum_enabled = off);
INSERT INTO pages SELECT g, repeat('x', 500) FROM generate_series(1, 300) g;
CHECKPOINT;

SET bulk_io.elevator = 'sorted';
UPDATE pages SET id = id + 1;
CHECKPOINT;

SELECT kind, cause, elevator, r.buffers_written
FROM bulk_io_checkpoints JOIN bulk_io_checkpoint_relations r ON checkpoint_id = id
WHERE requested_by = pg_backend_pid() AND relation = 'pages'::regclass
ORDER BY id DESC LIMIT 1;

UPDATE pages SET id = id + 1;
SELECT bulk_io_flush('pages');
SELECT count(*), sum(id) FROM pages;

DROP TABLE pages;
DROP EXTENSION bulk_io_elevator;
