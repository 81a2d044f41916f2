-- Load an empty pool in small pieces and in random order, as a day's work would.
SELECT setseed(0);
SELECT sum(pg_prewarm(name::regclass, 'buffer', 'main', first, first + 3))
FROM (SELECT * FROM demo_tables, generate_series(0, 5999, 4) first ORDER BY random()) pieces;

CHECKPOINT;
SELECT bulk_io_reset();
