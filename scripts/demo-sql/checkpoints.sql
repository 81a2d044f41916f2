SELECT 'CALL dirty_tables()', format('SET bulk_io.elevator = %L', name), 'CHECKPOINT'
FROM (SELECT 'off' AS name UNION ALL SELECT name FROM bulk_io_elevators) elevators \gexec
