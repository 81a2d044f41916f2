# The real tools, used as people do, are slowed and leave what they would without the extension.
use strict;
use warnings FATAL => 'all';

use BulkIO::BulkWork qw(FLOOD launch_metered meter_wal start_clients chill start_tool cancel watch_for);
use PostgreSQL::Test::Utils;
use Test::More;

use constant CONTENTS => q{SELECT (SELECT md5(string_agg(a::text, '' ORDER BY id)) FROM a), (SELECT md5(string_agg(b::text, '' ORDER BY id)) FROM b)};

my ($node, $contents, @load);

sub prepare
{
	my ($name, %options) = @_;

	$node = launch_metered($name, %options);
	$node->heal;
	$node->sql(
		"CREATE TABLE $_ (id int PRIMARY KEY, tag text);
		INSERT INTO $_ SELECT i, repeat(md5(i::text), 12) FROM generate_series(1, 50000) AS i;
		CREATE INDEX ON $_ (tag);
		DELETE FROM $_ WHERE id % 10 = 0") for qw(a b);
	$node->sql('CHECKPOINT');
	$contents = $node->sql(CONTENTS);
	meter_wal($node);

	# In short transactions, since a concurrent index build waits for each snapshot.
	my $batch = FLOOD =~ s/^SELECT/PERFORM/r =~ s/1e9/500/r;
	@load = (start_clients($node), $node->begin("SET bulk_io.priority = bulk; DO \$\$ BEGIN LOOP $batch; COMMIT; END LOOP; END \$\$"));
	return;
}

sub end
{
	cancel($node, $_) for @load;
	$node->stop_ok;
	return;
}

sub tool_ok
{
	my ($kind, @command) = @_;
	my $watcher = watch_for($node, "yield_time > 0 AND kind = '$kind' AND pid <> $load[1]{pid}");

	ok(start_tool($node, @command)->finish, "$command[0] succeeds");
	is($node->finish($watcher), '', "$command[0] was slowed");
	return;
}

my $pgvector = $ENV{BULK_IO_PGVECTOR};
my $folder = PostgreSQL::Test::Utils::tempdir();

prepare('main', settings => { $pgvector ? (dynamic_library_path => "\$libdir:$pgvector", extension_control_path => "\$system:$pgvector") : () });
tool_ok('vacuum', qw(vacuumdb --jobs 2 --analyze));
tool_ok('index build', qw(reindexdb --concurrently --jobs 2 --table a --table b));

$node->sql('CHECKPOINT');
chill($node, $_) for qw(a b);
tool_ok('dump', qw(pg_dump --jobs 2 --format directory --table a --table b --file), "$folder/dump");
$node->sql('CREATE DATABASE restored');

# With jobs, it truncates each table in the transaction that loads it.
my $locked = watch_for($node, "kind = 'copy' AND not_slowed_reason LIKE '%exclusive lock%'");
tool_ok('index build', qw(pg_restore --jobs 2 --dbname restored), "$folder/dump");
is($node->finish($locked), '', 'but not while it had a table locked');
tool_ok('copy', qw(pg_restore --clean --dbname restored), "$folder/dump");
is($node->sql(CONTENTS, 'restored'), $contents, 'the restored tables are whole');

chill($node, $_) for qw(a b);
tool_ok('base backup', qw(pg_basebackup --checkpoint fast --no-sync --pgdata), "$folder/backup");
ok(start_tool($node, 'pg_verifybackup', "$folder/backup")->finish, 'the backup is sound');

SKIP:
{
	skip 'pgvector was NOT TESTED: ' . ($ENV{BULK_IO_NO_PGVECTOR} // 'BULK_IO_PGVECTOR is not set'), 5 unless $pgvector;
	$node->sql('CREATE EXTENSION vector; CREATE TABLE items AS SELECT id, array_fill(id, ARRAY[400])::vector(400) AS v FROM a WHERE id <= 4000');
	tool_ok('index build', qw(psql -X -c), "CREATE INDEX ON items USING $_")
	  for 'hnsw (v vector_l2_ops) WITH (m = 4, ef_construction = 8)', 'ivfflat (v vector_l2_ops)';
	is($node->sql('SET enable_seqscan = off; SELECT id FROM items ORDER BY v <-> array_fill(7, ARRAY[400])::vector LIMIT 1'), 7, 'a vector index answers');
}
end();

SKIP:
{
	skip 'pg_repack was NOT TESTED: the distribution has no server for it', 4 unless $ENV{BULK_IO_REPACK};
	local $ENV{BULK_IO_STOCK} = $ENV{BULK_IO_REPACK};
	prepare('repacked');
	$node->sql('CREATE EXTENSION pg_repack');
	tool_ok('session', qw(pg_repack --table a --table b));
	is($node->sql(CONTENTS), $contents, 'the repacked tables are whole');
	end();
}

done_testing();
