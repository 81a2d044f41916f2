CREATE EXTENSION bulk_io_elevator;
SET bulk_io.combine_limit = '64kB';

CREATE TABLE parent (id int, pad text) PARTITION BY RANGE (id);
CREATE TABLE "it's ""low""" PARTITION OF parent FOR VALUES FROM (1) TO (81)
    WITH (fillfactor = 10, autovacuum_enabled = off);
CREATE UNLOGGED TABLE high PARTITION OF parent FOR VALUES FROM (81) TO (121)
    WITH (fillfactor = 10, autovacuum_enabled = off);
INSERT INTO parent SELECT g, repeat('x', 500) FROM generate_series(1, 120) g;
SELECT bulk_io_flush() >= 120 AS flushed;
SELECT bulk_io_reset();

UPDATE parent SET id = id;
SELECT bulk_io_flush('"it''s ""low"""');
SELECT bulk_io_flush('"it''s ""low"""');

-- A partitioned table stands for its partitions.
SELECT bulk_io_flush('parent');

-- The session itself may hold a pin on one of the pages.
BEGIN;
UPDATE high SET id = id;
DECLARE pinning CURSOR FOR SELECT id FROM high;
FETCH pinning;
SET LOCAL bulk_io.elevator = 'off';
SELECT bulk_io_flush('high');
COMMIT;

SELECT cause, relations, relation, elevator, buffers_written, writes, sequential_writes, fallback
FROM bulk_io_flushes ORDER BY id;

-- NULL is the whole pool.
UPDATE parent SET id = id;
SELECT bulk_io_flush(NULL) >= 120 AS flushed;
SELECT bulk_io_flush('parent');

-- Core's own relation flush.
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_bulk_io LOCATION '';
UPDATE high SET id = id;
ALTER TABLE high SET TABLESPACE regress_bulk_io;
SET bulk_io.elevator = 'off';
UPDATE high SET id = id;
ALTER TABLE high SET TABLESPACE pg_default;
SELECT DISTINCT elevator, buffers_planned, buffers_written, buffers_left_to_core, writes
FROM bulk_io_flushes WHERE cause = 'core' AND coalesce(buffers_planned > 1, true) ORDER BY 2;
SELECT count(*), sum(id) FROM parent;

CREATE TABLE childless (id int) PARTITION BY LIST (id);
SELECT bulk_io_flush('childless');
CREATE TEMP TABLE scratch ();
SELECT bulk_io_flush('scratch');
SELECT bulk_io_flush('bulk_io_flushes');
SELECT bulk_io_flush('no_such_table');
SELECT bulk_io_flush(1::oid);

DROP TABLE parent, childless;
DROP TABLESPACE regress_bulk_io;
DROP EXTENSION bulk_io_elevator;
