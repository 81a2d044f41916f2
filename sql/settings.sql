SELECT name, setting, unit, context, min_val, max_val, enumvals
FROM pg_settings WHERE name LIKE 'bulk\_io.%' ORDER BY name COLLATE "C";

-- Names of values ignore letter case.
SET bulk_io.elevator = 'Sorted';
SHOW bulk_io.elevator;
SET bulk_io.elevator = OFF;
SHOW bulk_io.elevator;
SET bulk_io.engine = 'LibAIO';
SHOW bulk_io.engine;
SET bulk_io.max_write_rate = '1.5 GB';
SHOW bulk_io.max_write_rate;

-- A bad value is refused, and the old one stays.
SET bulk_io.elevator = 'paternoster';
SET bulk_io.elevator = '';
ALTER SYSTEM SET bulk_io.elevator = 'paternoster';
SHOW bulk_io.elevator;
SET bulk_io.engine = 'steam';
SET bulk_io.readahead = 'psychic';
SET bulk_io.combine_limit = '2MB';
SET bulk_io.combine_limit = 0;
SET bulk_io.queue_depth = 0;
SET bulk_io.partitions = 65;
SET bulk_io.min_write_rate = -1;
SET bulk_io.max_write_rate = '10MB/s';
SET bulk_io.max_iops = 'many';
SET bulk_io.cleaner = on;
SET bulk_io.history_size = 1;
SET bulk_io.elevatr = 'fifo';
