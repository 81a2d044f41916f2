# A database that uses the extension can be dumped, and restored on any server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir();
my $source = BulkIO::Cluster->launch('source');
$source->sql('CREATE ROLE watcher; CREATE DATABASE shop');
$source->sql(
	q{CREATE SCHEMA "I/O tools";
	CREATE EXTENSION bulk_io_elevator SCHEMA "I/O tools";
	SET search_path = "I/O tools";
	GRANT USAGE ON SCHEMA "I/O tools" TO watcher;
	GRANT SELECT ON bulk_io_backlog TO watcher;
	GRANT EXECUTE ON FUNCTION bulk_io_backlog() TO watcher;
	REVOKE EXECUTE ON FUNCTION bulk_io_flush FROM pg_checkpoint;
	CREATE VIEW public.flushed AS SELECT elevator, buffers_written FROM bulk_io_flushes;
	CREATE FUNCTION public.drain() RETURNS bigint SET bulk_io.elevator = 'fifo' RETURN bulk_io_flush();
	CREATE TABLE public.archive AS TABLE bulk_io_checkpoints WITH NO DATA;
	CHECKPOINT;
	INSERT INTO public.archive TABLE bulk_io_checkpoints;
	ALTER DATABASE shop SET bulk_io.max_write_rate = '1 GB'}, 'shop');

my $archive = 'SELECT count(*) > 0, md5(string_agg(archive::text, $$,$$ ORDER BY id)) FROM archive';
my $privileges = q{SELECT proname, proacl::text FROM pg_proc WHERE proname ~ '^bulk_io_' UNION ALL
	SELECT relname, relacl::text FROM pg_class WHERE relname ~ '^bulk_io_' ORDER BY 1, 2};

for my $format (qw(plain custom))
{
	$source->command_ok([ 'pg_dump', '--create', "--format=$format", "--file=$folder/$format", 'shop' ],
		"pg_dump writes the $format format");
}
unlike(slurp_file("$folder/plain"), qr/^CREATE \w+ \S.*\.bulk_io_/m, "the extension's own objects are left out");

my %restore = (
	plain => [ qw(psql -Xq -v ON_ERROR_STOP=1 -d postgres -f), "$folder/plain" ],
	custom => [ qw(pg_restore --exit-on-error --create --jobs=2 -d postgres), "$folder/custom" ]);

sub restore_ok
{
	my ($node, $format, $name) = @_;

	$node->sql('DROP DATABASE IF EXISTS shop');
	$node->command_ok($restore{$format}, "$name: the $format dump is restored");
	is($node->sql($archive, 'shop'), $source->sql($archive, 'shop'), "$name: with the archived rows");
	is($node->sql($privileges, 'shop'), $source->sql($privileges, 'shop'), "$name: and the changed privileges");
	return;
}

sub works_ok
{
	my ($node, $name) = @_;

	is($node->sql('SHOW bulk_io.max_write_rate', 'shop'), '1GB', "$name: the database has its setting");
	like(
		$node->sql('SELECT FROM "I/O tools".bulk_io_reset(); UPDATE archive SET id = id; SELECT drain(); TABLE flushed', 'shop'),
		qr/^([1-9]\d*)\nfifo\|\1\z/m,
		"$name: the function and the view on top of the extension work");
	return;
}

my $patched = BulkIO::Cluster->launch('patched');
$patched->sql('CREATE ROLE watcher');
for my $format (sort keys %restore)
{
	restore_ok($patched, $format, 'patched');
	works_ok($patched, 'patched');
}
$patched->stop;

my $stock = BulkIO::Cluster->launch('stock', stock => 1, settings => { shared_preload_libraries => '' });
$stock->sql('CREATE ROLE watcher');
restore_ok($stock, 'custom', 'stock, not preloaded');
$stock->restart_with(shared_preload_libraries => 'bulk_io_elevator');
works_ok($stock, 'stock, once preloaded');

done_testing();
