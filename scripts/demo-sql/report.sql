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
SELECT NOT active AS cannot_combine FROM bulk_io_status() WHERE feature = 'combined_writes' \gset
\if :cannot_combine
\echo 'Before PostgreSQL 17 every write is of one page, and the kernel merges adjacent ones.'
\endif
\echo 'The times are of single runs; scripts/bench measures properly.'
