# scripts/install-server, from an empty cache to a server with what a real one needs.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;

my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my $prefix = "$scratch/new/prefix";
{
	local @ENV{qw(BULK_IO_CACHE TMPDIR CFLAGS)} = ("$scratch/cache", $scratch, '-O0');
	system_or_bail('scripts/install-server', $prefix, '--', '--with-extra-version=-mine');
}
unlike((run_command([ 'readelf', '-d', glob "$prefix/lib/*.so $prefix/lib/*/*.so" ]))[0], qr{/stage/},
	'no library points into the build folder');

local $ENV{PATH} = "$prefix/bin:$ENV{PATH}";
system_or_bail(qw(openssl req -x509 -nodes -subj /CN=localhost -keyout), "$scratch/key", '-out', "$scratch/certificate");
my $node = BulkIO::Cluster->launch('main', init => [ force_initdb => 1 ],
	settings => { ssl => 'on', ssl_key_file => "$scratch/key", ssl_cert_file => "$scratch/certificate",
		wal_compression => 'zstd', default_toast_compression => 'lz4' });

like($node->sql('SHOW server_version'), qr/^18\.\d+-mine$/, "configure got the user's option");
is($node->sql('SHOW ssl_library; SHOW ssl'), "OpenSSL\non", 'the server has SSL');
is($node->sql("SELECT 'a' < 'B' COLLATE \"und-x-icu\", xml_is_well_formed('<a/>')"), 't|t', 'ICU and XML');
is($node->sql("CREATE TABLE z AS SELECT repeat('x', 9999) AS x; SELECT pg_column_compression(x) FROM z"), 'lz4', 'lz4');
is($node->messages("CREATE EXTENSION \"$_\""), '', $_) for qw(pgcrypto pg_stat_statements uuid-ossp);

$node->create_paged_table('t', 200);
my $row = $node->checkpoint(elevator => 'sorted');
ok($row->{elevator} eq 'sorted' && $row->{buffers_written} >= 200 && $row->{writes} < 100,
	'its checkpoint is sorted and combined');

done_testing();
