-- Runs in the staggering server, and watches the other one through dblink.
CREATE EXTENSION bulk_io_elevator;
CREATE EXTENSION dblink;

CREATE UNLOGGED TABLE wal_positions (at timestamptz, plain pg_lsn, staggered pg_lsn);

CREATE VIEW wal_rates AS
SELECT row_number() OVER (ORDER BY at) AS second, plain / seconds / 2 ^ 20 AS plain,
       staggered / seconds / 2 ^ 20 AS staggered
FROM (SELECT at, extract(epoch FROM at - lag(at) OVER w) AS seconds,
             plain - lag(plain) OVER w AS plain, staggered - lag(staggered) OVER w AS staggered
      FROM wal_positions WINDOW w AS (ORDER BY at)) steps
WHERE seconds IS NOT NULL;

CREATE PROCEDURE note_positions() LANGUAGE SQL AS $$
    INSERT INTO wal_positions
    SELECT clock_timestamp(), lsn, pg_current_wal_insert_lsn()
    FROM dblink('plain', 'SELECT pg_current_wal_insert_lsn()') AS other (lsn pg_lsn)
$$;

-- A mark is half a megabyte; a bar that does not fit ends in an arrow.
CREATE FUNCTION bar(mb float8) RETURNS text
RETURN to_char(mb, '990.0 ') || CASE WHEN mb > 15 THEN repeat('#', 29) || '>' ELSE repeat('#', (mb * 2)::int) END;

CREATE FUNCTION next_line() RETURNS text LANGUAGE SQL AS $$
    SELECT pg_sleep_until(max(at) + '1 s') FROM wal_positions;
    CALL note_positions();
    SELECT format('%3s %-37s%s', second, bar(plain), bar(staggered)) FROM wal_rates ORDER BY second DESC LIMIT 1
$$;
