# What each release stored still opens, and what was written against it still works:
# on today's server, and with today's library on the release's own server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window write_out contents started_from_ok);
use BulkIO::Stagger qw(begin_timed finish_timed stagger);
use BulkIO::Tearing qw(snapshot tear);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'the history of this checkout lacks a release' unless $ENV{BULK_IO_RELEASES};

my %settings = (
	elevator => 'partitioned',
	engine => 'vectored',
	combine_limit => '512kB',
	queue_depth => 32,
	partitions => 4,
	min_write_rate => '2MB',
	max_write_rate => '10GB',
	max_iops => 100000,
	readahead => 'adaptive',
	write_behind => 'off',
	cleaner => 'on',
	stagger_fpw => 'on',
	history_size => 100);

# What has changed, with a step in the changelog: the setting has a third value, which is its default.
use constant ANNOUNCED => 'bulk_io.cleaner|on||bool|sighup|off||';

my %history_formats = ('1.0' => 2, '1.1' => 4);
my %added_settings = ('1.1' => { yield => 'off', max_shutdown_time => 0, max_recovery_time => 0 });
my $members = q{pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bulk_io_elevator')};

sub by_line
{
	my ($node, $query) = @_;
	return split /\n/, $node->sql($query);
}

# What a program can rely on, a fact to a line.  A later release may add lines.
sub interface
{
	my ($node) = @_;
	return by_line(
		$node, qq{SELECT name, CASE WHEN name !~ 'stagger_fpw' THEN setting END, unit, vartype, context, boot_val, min_val, max_val FROM pg_settings WHERE name ~ '^bulk_io\\.';
		SELECT name, unnest(enumvals) FROM pg_settings WHERE name ~ '^bulk_io\\.';
		SELECT attrelid::regclass, attnum, attname, atttypid::regtype FROM pg_attribute WHERE attrelid IN (SELECT objid FROM $members);
		SELECT proname, proargtypes::regtype[], pronargs, pronargdefaults, proacl
		FROM pg_proc WHERE oid IN (SELECT objid FROM $members);
		SELECT proname, a.* FROM pg_proc, unnest(proargnames, proallargtypes::regtype[]) WITH ORDINALITY a
		WHERE oid IN (SELECT objid FROM $members);
		SELECT feature FROM bulk_io_status();
		SELECT name FROM bulk_io_elevators});
}

# All of it but the text of queries.
sub history
{
	my ($node) = @_;
	return map { by_line($node, "SELECT '$_', to_jsonb(r) - 'requested_by_command' FROM user_bulk_io_$_ r") }
	  qw(checkpoints checkpoint_tablespaces checkpoint_relations flushes);
}

sub missing
{
	my ($wanted, @found) = @_;
	my %found = map { $_ => 1 } @found;
	return join "\n", grep { !$found{$_} } @$wanted;
}

sub saved_files
{
	my ($node) = @_;
	return join '', map { slurp_file($_) } glob $node->data_dir . '/pg_stat/bulk_io_elevator.*';
}

# The release has saved what it learnt from a recovery, and can read the sample in t/data.
sub learn_costs
{
	my ($old) = @_;
	my $file = $old->data_dir . '/pg_stat/bulk_io_elevator.costs';

	$old->stop;
	copy('t/data/costs-format-1.costs', $file) or die "could not copy: $!";
	$old->start;

	# A recovery samples its WAL, and learns nothing from a short one.
	$old->create_paged_table('filler', 10000);
	$old->crash;
	$old->sql('TABLE bulk_io_backlog');
	unlike($old->log_content, qr/ignoring/, 'the release reads the sample of costs');
	isnt(slurp_file($file), slurp_file('t/data/costs-format-1.costs'), 'and saves costs of its own');
	return;
}

# Run the release, and leave the backups "stopped" and "crashed".  Returns what there is to compare.
sub run_release
{
	my ($version) = @_;
	my $folder = "$ENV{BULK_IO_RELEASES}/$version/old";
	my %all_settings = (%settings, %{ $added_settings{$version} // {} });
	my %release;

	my $built = PostgreSQL::Test::Utils::tempdir();
	system_or_bail('cp', '-r', "$folder/src/examples/reverse_elevator", $built);
	system_or_bail('make', '-s', '-C', "$built/reverse_elevator", "PG_CONFIG=$folder/pg/bin/pg_config");

	local $ENV{BULK_IO_STAGGER} = "$folder/pg";
	my $old = $release{node} = launch_primary(
		"release_$version",
		settings => {
			shared_preload_libraries => "bulk_io_elevator, $built/reverse_elevator/reverse_elevator",
			map { ("bulk_io.$_" => $all_settings{$_}) } keys %all_settings
		});
	is($old->sql(q{SELECT count(*) FROM pg_settings WHERE name ~ '^bulk_io\.' AND source <> 'configuration file'}),
		0, "each of the release's settings is set");
	learn_costs($old) if $version ne '1.0';

	# A user's view on each of its views and functions fixes their columns.
	my @sources = by_line(
		$old, "SELECT relname FROM pg_class WHERE relkind = 'v' AND oid IN (SELECT objid FROM $members) UNION ALL
		SELECT proname || '()' FROM pg_proc WHERE proretset AND oid IN (SELECT objid FROM $members)");
	my %views = map { $_ => 'user_' . s/\(\)/_call/r } @sources;
	$old->sql("CREATE VIEW $views{$_} AS SELECT * FROM $_") for @sources;
	$release{views} = [ values %views ];

	$old->checkpoint(elevator => $_) for qw(fifo reverse);
	$old->dirty('t');
	$old->sql(q{SELECT bulk_io_flush('t'), 'secret' \; CHECKPOINT});
	change_in_window($old);
	$old->restart;
	$release{interface} = [ interface($old) ];
	$release{history} = [ history($old) ];
	$release{stopped} = contents($old);
	cmp_ok(scalar(grep { /^checkpoints\|/ } @{ $release{history} }), '>=', 4, 'the release has saved its history');
	$old->stop;
	is(unpack('x4 L', slurp_file($old->data_dir . '/pg_stat/bulk_io_elevator.stat')), $history_formats{$version}, 'in its own format');
	ok(saved_files($old) =~ /secret/, 'with the text of a query') if $version eq '1.1';
	$old->backup_fs_cold('stopped');

	$old->start;
	$release{redo} = change_in_window($old);
	my $synced = snapshot($old, $old->sql("SELECT pg_relation_filepath('t')"));
	$old->dirty('t');
	$release{crashed} = contents($old);
	write_out($old);
	$old->stop('immediate');
	cmp_ok(tear($synced), '>', 0, 'and has crashed after a staggered checkpoint, with pages torn');
	$old->backup_fs_cold('crashed');
	return \%release;
}

sub works_ok
{
	my ($node, $release, $name) = @_;

	is(missing($release->{interface}, interface($node)), ANNOUNCED, "$name: the settings, views and functions are as they were");
	is(missing($release->{history}, history($node)), '', "$name: the history is whole");
	is($node->messages(join '', map { "TABLE $_;" } @{ $release->{views} }), '', "$name: the user's views work");

	$node->dirty('t');
	cmp_ok($node->sql("SELECT bulk_io_flush('t')"), '>', 0, "$name: bulk_io_flush() writes");
	$node->dirty('t');
	my $row = $node->checkpoint(elevator => 'reverse');
	is("@$row{qw(elevator engine)} " . ($row->{fallback} // 'as asked'), 'reverse vectored as asked', "$name: the plug-in runs");
	return;
}

sub stopped_ok
{
	my ($version, $release, $name) = @_;
	my $is_unsafe = $version eq '1.0' && $name eq 'new library';
	my $node = $release->{node}->restore("$version $name stopped" =~ tr/ /_/r, 'stopped', stagger => 1);
	my $refusal = qr/"bulk_io.stagger_fpw" is not supported.*\n.*release 1\.0.*must be rebuilt.*\n.*Build PostgreSQL 18 with/;
	my $outdated = qr/must be updated with ALTER EXTENSION bulk_io_elevator UPDATE/;

	$node->start;
	is(contents($node), $release->{stopped}, "$name: the stopped cluster opens");
	ok(saved_files($node) !~ /secret/, "$name: no file has the text of a query");
	is($node->sql("SELECT installed_version, default_version <> installed_version FROM pg_available_extensions WHERE name = 'bulk_io_elevator'"),
		"$version|t", "$name: it has the release's SQL objects");
	if ($version eq '1.0')
	{
		is_deeply([ grep { $node->messages("TABLE $_") !~ $outdated } @{ $release->{views} } ], [], "$name: each view asks for the update");
	}
	else
	{
		works_ok($node, $release, "$name, before the update");
	}
	$node->sql('ALTER EXTENSION bulk_io_elevator UPDATE');
	works_ok($node, $release, "$name, after the update");
	unlike($node->sql('TABLE bulk_io_checkpoints; TABLE bulk_io_flushes'), qr/secret/, "$name: no view has the text of a query");

	if ($is_unsafe)
	{
		like($node->log_content, $refusal, "$name: the unsafe patch is refused at start");
		like($node->messages('ALTER SYSTEM SET bulk_io.stagger_fpw = on'), $refusal, "$name: and by ALTER SYSTEM");
		begin_timed($node);
		ok(!finish_timed($node)->{staggered}, "$name: it does not stagger");
	}
	else
	{
		ok(stagger($node)->{staggered}, "$name: it staggers");
	}
	is($node->sql('SELECT bulk_io_reset() \gset' . "\nSELECT count(*) FROM user_bulk_io_checkpoints"), 0, "$name: bulk_io_reset() works");
	$node->stop;

	my $expected = $is_unsafe ? qr/$outdated|"bulk_io.stagger_fpw" is not supported/ : $outdated;
	is_deeply([ grep { /WARNING|ERROR|FATAL|ignoring/ && !/$expected/ } split /\n/, $node->log_content ], [], "$name: the log has no other complaint");
	return;
}

for my $version (sort keys %history_formats)
{
	subtest "release $version" => sub {
		my $release = run_release($version);
		my %servers = ('new server' => $ENV{BULK_IO_STAGGER}, 'new library' => "$ENV{BULK_IO_RELEASES}/$version/new/pg");

		for my $name (sort keys %servers)
		{
			local $ENV{BULK_IO_STAGGER} = $servers{$name};
			stopped_ok($version, $release, $name);

			my $node = $release->{node}->restore("$version $name crashed" =~ tr/ /_/r, 'crashed', stagger => 1);
			$node->start;
			started_from_ok($node, $release->{redo}, $name);
			is(contents($node), $release->{crashed}, "$name: the release's WAL replays");
			$node->stop;
		}

		for my $script (grep { -f } glob "$ENV{BULK_IO_RELEASES}/$version/old/src/scripts/*")
		{
			my $name = $script =~ s{.*/}{}r;
			my @flags = slurp_file($script) =~ /^#   (--[a-z-]+)/mg or next;
			is(missing(\@flags, slurp_file("scripts/$name") =~ /^#   (--[a-z-]+)/mg), '', "scripts/$name keeps its flags");
		}
	};
}

done_testing();
