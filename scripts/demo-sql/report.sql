\pset null '-'
\pset footer off
\echo
SELECT elevator,
       buffers_planned AS pages,
       writes + buffers_left_to_core AS writes,
       sequential_writes AS sequential,
       backward_seeks AS backward,
       file_switches,
       tablespace_switches,
       round(extract(epoch FROM finished_at - started_at) * 1000) AS ms
FROM bulk_io_checkpoints ORDER BY id;
\echo 'off is stock PostgreSQL, which sorts too, but writes one page at a time.'
\echo 'The times are of single runs; scripts/bench measures properly.'
