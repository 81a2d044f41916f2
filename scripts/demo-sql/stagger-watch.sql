SET synchronous_commit = off;
SELECT dblink_connect('plain', format('host=%L user=postgres', :'work' || '/plain')) \gset

-- Once both checkpoints are overdue, shortening the timeout starts them together.
SELECT pg_sleep_until(pg_postmaster_start_time() + '31 s') \gset
SELECT dblink_exec('plain', 'ALTER SYSTEM SET checkpoint_timeout = 30') \gset
ALTER SYSTEM SET checkpoint_timeout = 30;
CALL note_positions();
SELECT pg_reload_conf() FROM dblink('plain', 'SELECT pg_reload_conf()') AS other (done bool) \gset

\echo
\echo 'MB of WAL in each second. A checkpoint begins every 30 seconds.'
\echo '  s   bulk_io.stagger_fpw = off            bulk_io.stagger_fpw = on'
\pset format unaligned
\pset tuples_only on
SELECT 'SELECT next_line()' FROM generate_series(1, 60) \gexec
\pset format aligned
\pset tuples_only off

\pset footer off
\echo
\echo 'From the second checkpoint on, the first being a change from one pattern to the other:'
SELECT stagger_fpw, round(avg(mb)::numeric, 1) AS "mean MB/s", round(max(mb)::numeric, 1) AS "peak MB/s",
       round((max(mb) / avg(mb))::numeric, 1) AS "peak / mean"
FROM wal_rates, LATERAL (VALUES ('off', plain), ('on', staggered)) sides (stagger_fpw, mb)
WHERE second >= 30 GROUP BY stagger_fpw ORDER BY stagger_fpw;

SELECT format('Staggered checkpoints completed: %s of %s.', count(*) FILTER (WHERE staggered), count(*)) AS line
FROM bulk_io_checkpoints \gset
\echo :line
\echo 'This is a single short run; scripts/bench measures properly.'
