CREATE EXTENSION bulk_io_elevator;
CREATE EXTENSION pg_prewarm;

SELECT format('CREATE TABLESPACE %I LOCATION %L', name, :'work' || '/' || name)
FROM unnest('{first,second}'::text[]) name \gexec

-- One row to a page, so that an update dirties every page and moves nothing.
CREATE TABLE demo_tables AS
SELECT * FROM (VALUES ('a', 'first'), ('b', 'first'), ('c', 'second'), ('d', 'second')) t (name, tablespace);
SELECT format($$CREATE TABLE %I WITH (fillfactor = 10) TABLESPACE %I
                AS SELECT 0 AS n, repeat('x', 500) AS pad FROM generate_series(1, 6000)$$, name, tablespace)
FROM demo_tables \gexec

CREATE PROCEDURE dirty_tables() LANGUAGE SQL AS $$
    UPDATE a SET n = n + 1; UPDATE b SET n = n + 1; UPDATE c SET n = n + 1; UPDATE d SET n = n + 1;
$$;
