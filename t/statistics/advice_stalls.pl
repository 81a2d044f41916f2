# bulk_io_advice() starts from the stalls, and each suggestion follows from why one was not prevented.
use strict;
use warnings FATAL => 'all';

use BulkIO::Advice qw(follow set_system);
use BulkIO::Cluster;
use BulkIO::LatencyFile qw(restart_with_stalls);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use constant {
	CHANGED => 'stalls before a change',
	OFF => 'the extension is off',
	STANDBY => 'stalls from a synchronous standby',

	# In ms.  Longer than any that a loaded machine adds, so that the stalls given here can be told from those.
	WAIT => 7_000_000,
};

my $node = BulkIO::Cluster->launch('main', settings => { checkpoint_timeout => '5min', shared_buffers => '16MB', wal_level => 'replica', max_wal_senders => 1 });
$node->sql(q{CREATE ROLE watcher IN ROLE pg_monitor; CREATE SCHEMA "My Schema"; CREATE TABLE "My Schema"."a""; DROP TABLE b" (); CREATE TABLE plain ()});
my ($database, $other_database, $odd, $plain, $plain_file) = split /\|/, $node->sql(
	q{SELECT (SELECT oid FROM pg_database WHERE datname = 'postgres'), (SELECT oid FROM pg_database WHERE datname = 'template1'),
		'"My Schema"."a""; DROP TABLE b"'::regclass::oid, 'plain'::regclass::oid, pg_relation_filenode('plain')});

sub advice
{
	return $node->rows('SELECT * FROM bulk_io_advice()');
}

sub finding
{
	my ($name) = @_;
	return (grep { $_->{finding} eq $name } advice())[0];
}

# The rows about the stalls that were given.
sub stall_rows
{
	return grep { $_->{evidence} =~ /longest wait was \d{7} ms/ } advice();
}

# Those rows, on a server that had these settings when it had these stalls.
sub rows_after
{
	my ($settings, @stalls) = @_;

	$node->sql(join ';', 'ALTER SYSTEM RESET ALL', map { "ALTER SYSTEM SET $_ = '$settings->{$_}'" } keys %$settings);
	restart_with_stalls($node, map { +{ longest_wait => WAIT, %$_ } } @stalls);
	return stall_rows();
}

sub is_remedied
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ map { [ @$_{qw(finding suggestion)} ] } stall_rows() ], [ [ CHANGED, undef ] ], $name);
}

# A real stall, before any checkpoint: a commit waits for a standby that is not there.
{
	$node->sql('SELECT bulk_io_reset()');
	set_system($node, synchronous_standby_names => 'missing');
	$node->restart;
	my $session = $node->begin('INSERT INTO plain DEFAULT VALUES');
	$node->wait_at('SyncRep');
	$node->wait_until('max(commit_max) >= 250 FROM bulk_io_latency');
	like((advice())[0]{finding}, qr/^(clients have just waited|stalls )/, 'a wait shows while it lasts');

	$node->sql("SELECT pg_cancel_backend($session->{pid})");
	$node->finish($session);
	$node->wait_until("EXISTS (SELECT FROM bulk_io_stalls WHERE cause = 'synchronous standby')");
	like(finding(STANDBY)->{suggestion}, qr/synchronous_standby_names/, 'and then with its cause, without a checkpoint to go by');
	is_deeply([ grep { $_->{finding} !~ /^stalls / } advice() ], [], 'no other finding stands over it');

	set_system($node);
	ok(!finding(STANDBY), 'it goes once the standby is taken out');
	like(finding(CHANGED)->{evidence}, qr/synchronous standby \d/, 'but the stall is still told of');
	$node->sql('CHECKPOINT; CHECKPOINT');
	ok(!finding('nothing wrong'), 'and is not called nothing wrong');
}

# What a row says.
{
	my $noon = time - 3600;
	my %update = (cause => 'statement', command => 'UPDATE', database => $database, commits_delayed => 100);
	my @rows = rows_after(
		{},
		{ cause => 'backup', longest_wait => WAIT + 9, finished_at => time - 25 * 3600 },
		{ %update, relation => $odd, longest_wait => WAIT + 5, finished_at => $noon + 2, pid => 42, evidence => 'It wrote much.' },
		{ %update, relation => $plain, longest_wait => WAIT + 4, finished_at => $noon + 62 },
		{ %update, relation => $plain, longest_wait => WAIT + 3, finished_at => $noon + 32 },
		{ %update, relation => $plain, longest_wait => WAIT + 2, finished_at => $noon + 12, database => $other_database },
		{ %update, relation => 1, finished_at => $noon + 22 },
		{ %update, relation => 1, longest_wait => WAIT + 1, command => 'DELETE' },
		{ cause => 'kernel writeback', longest_wait => WAIT + 6, tablespace => 1663, database => $database, relfilenode => $plain_file });
	my ($worst, $last) = split /\|/, $node->sql("SELECT to_timestamp($noon), to_timestamp($noon + 60)");

	is_deeply(
		[ map { $_->{finding} } @rows ],
		[ 'stalls from kernel writeback', ('stalls from statements') x 2 ],
		'a row for each cause and command of the last day, worst first');
	is( $rows[1]{evidence},
		"5 stalls lasted 10.0 s and delayed 500 commits. The longest wait was 7000005 ms, in the stall of $worst; the last stall was at $last. "
		  . 'The worst came from UPDATE in process 42. '
		  . qq{Relations: "My Schema"."a""; DROP TABLE b", public.plain, relation $plain of database template1 and others. It wrote much.},
		'how many, how long, when and who, with names quoted');
	like($rows[0]{evidence}, qr/^1 stall lasted .* Relation: public\.plain\.$/, 'a file is named by its relation');
	like($rows[2]{evidence}, qr/Relation: relation 1 of database postgres\.$/, 'and a relation that is gone by its number');
	is($node->sql("SET ROLE watcher; SELECT count(*) FROM bulk_io_advice() WHERE evidence LIKE '%My Schema%'"), 1, 'pg_monitor sees the same');
	is($node->sql("SET bulk_io.yield = off; SELECT suggestion FROM bulk_io_advice() LIMIT 1"), $rows[0]{suggestion}, "a session's own setting changes nothing");

	$node->restart;
	$node->reconfigure;
	is_deeply([ stall_rows() ], \@rows, 'nor does a restart or a reload');

	$node->sql("ALTER SYSTEM SET shared_buffers = '32MB'");
	$node->reconfigure;
	like(finding('stalls from kernel writeback')->{suggestion}, qr/^Raise shared_buffers/, 'a setting that awaits a restart has not been followed');
	$node->restart;
	is_deeply([ map { $_->{finding} } stall_rows() ], [ ('stalls from statements') x 2, CHANGED ], 'after the restart it has, and the other findings stay');
}

# The suggestions that are settings: how the server stood, its stalls, and what is to be set.
my @yielding = map { +{ cause => $_ } } 'checkpoint', 'kernel writeback', 'WAL file creation';
my $no_yield = '"bulk_io.yield" is off.';
my $all_busy = { cause => 'autovacuum', exemption => 'Every autovacuum worker is busy.' };
for (
	[
		{ 'bulk_io.yield' => 'off' },
		[ @yielding, map { +{ cause => $_, exemption => $no_yield } } qw(autovacuum statement backup) ],
		qr/^Set bulk_io.yield = on/
	],
	[ { 'bulk_io.elevator' => 'off' }, [ { cause => 'checkpoint' } ], qr/^Set bulk_io.elevator = (?!off)/ ],
	[ {}, [ { cause => 'checkpoint', seconds => 0 } ], qr/^Set checkpoint_timeout = '15min'/ ],
	[ { 'bulk_io.writeback' => 'off' }, [ { cause => 'kernel writeback' } ], qr/^Set bulk_io.writeback = on/ ],
	[ { 'bulk_io.preallocate_wal' => 'off' }, [ { cause => 'WAL file creation' } ], qr/^Set bulk_io.preallocate_wal = on/ ],
	[ { wal_recycle => 'off' }, [ { cause => 'WAL file creation' } ], qr/^Set wal_recycle = on/ ],
	[ { max_wal_size => '512MB' }, [ { cause => 'WAL file creation' } ], qr/^Set min_wal_size = '512MB'/ ],
	[ { 'bulk_io.priority' => 'client' }, [ { cause => 'unknown' } ], qr/^Set bulk_io.priority = auto/ ],
	[ {}, [ { cause => 'statement', exemption => 'With "fsync" off, commits do not wait for the disk.' } ], qr/^Set fsync = on/ ],
	[
		{ autovacuum_max_workers => 3, $node->major >= 18 ? (autovacuum_worker_slots => 4) : () },
		[$all_busy], qr/^Set autovacuum_max_workers = 5( and autovacuum_worker_slots = 5)?, and restart/
	])
{
	my ($settings, $stalls, $expected) = @$_;
	my @rows = rows_after($settings, @$stalls);

	is(scalar(grep { $_->{suggestion} =~ $expected } @rows), scalar @$stalls, "each stall calls for $expected") or diag explain \@rows;
	follow($node, $rows[0]{suggestion});
	is_remedied('and its finding goes when that is done');
}

# With the extension off.
{
	my @causes = ('checkpoint', 'kernel writeback', 'WAL file creation', qw(autovacuum statement backup));
	my @rows = rows_after({ 'bulk_io.enabled' => 'off' }, map { +{ cause => $_, enabled => 0 } } @causes, 'unknown');

	is(scalar(grep { $_->{suggestion} =~ /^Set bulk_io.enabled = on/ } @rows), scalar @causes, 'what it would have prevented calls for turning it on');
	like(finding('stalls of unknown cause')->{suggestion}, qr/^Look outside the server/, 'and what it would not have does not');
	follow($node, finding(OFF)->{suggestion});
	is_deeply([ map { $_->{finding} } stall_rows() ], [ 'stalls of unknown cause', CHANGED ], 'once it is on, only the latter is left');
	ok(!finding(OFF), 'and it is no longer said to be off');
}

# Without the worker.
{
	my ($missing) = slurp_file('src/base/worker.h') =~ /WORKER_IS_MISSING "(.*)"/;
	my ($row) = rows_after({ max_worker_processes => 0 }, { cause => 'statement', exemption => $missing });

	like($row->{suggestion}, qr/max_worker_processes/, 'a stall for want of the worker');
	ok(finding('the worker is not running'), 'which is a finding too');
	$node->sql('ALTER SYSTEM RESET ALL');
	$node->restart;
	$node->worker_pid;
	is_remedied('the first goes when it runs');
	ok(!finding('the worker is not running'), 'and so does the second');
}

# The suggestions for whoever runs the work.  The server cannot tell that they have been followed.
my @sentences = map { s/\\"/"/gr } slurp_file('src/bulk/exemptions.c') =~ /"((?:[A-Z]|\\")(?:[^"\\\n]|\\")*\.)"/g;
my %has_remedy;
for my $cases (
	[
		[ qr/statement_timeout/, statement => 'UPDATE', qr/statement_timeout = 0/ ],
		[ qr/transaction_timeout/, statement => 'UPDATE', qr/without a transaction_timeout/ ],
		[ qr/wraparound/, autovacuum => 'VACUUM', qr/VACUUM \(FREEZE\)/ ],
		[ qr/dead rows/, autovacuum => 'VACUUM', qr/autovacuum_vacuum_scale_factor/ ],
		[ qr/its locks/, statement => 'UPDATE', qr/log_lock_waits/ ],
		[ qr/a pin/, backup => 'COPY', qr/concurrent index build/ ],
		[ qr/No clients/, statement => 'COPY', qr/so few transactions/ ],
		[ qr/leader/, statement => 'SELECT', qr/without parallel workers/ ],
		[ qr/^$/, autovacuum => 'VACUUM', qr/autovacuum_vacuum_cost_delay/ ],
		[ qr/^$/, backup => '', qr/--max-rate/ ]
	],
	[
		[ qr/exclusive/, statement => 'VACUUM', qr/instead of VACUUM FULL/ ],
		[ qr/exclusive/, statement => 'CLUSTER', qr/instead of CLUSTER/ ],
		[ qr/exclusive/, statement => 'REINDEX', qr/REINDEX with CONCURRENTLY/ ],
		[ qr/exclusive/, statement => 'CREATE INDEX', qr/CREATE INDEX CONCURRENTLY/ ],
		[ qr/exclusive/, statement => 'REFRESH MATERIALIZED VIEW', qr/^Refresh it in a quiet hour/ ],
		[ qr/exclusive/, statement => 'ALTER TABLE', qr/NOT VALID/ ],
		[ qr/exclusive/, statement => 'COPY', qr/^Commit the command that takes the lock/ ],
		[ qr/exclusive/, autovacuum => 'VACUUM', qr/vacuum_truncate/ ],
		[ qr/yield/, statement => 'UPDATE', qr/in the session that runs it/ ],
		[ qr/^$/, unknown => '', qr/^Look outside the server/ ]
	])
{
	my @stalls;
	for my $case (@$cases)
	{
		my ($exemption) = grep { $_ =~ $case->[0] } @sentences, $no_yield, '';
		$has_remedy{$exemption} = 1;
		push @stalls, { exemption => $exemption, cause => $case->[1], command => $case->[2], longest_wait => WAIT - @stalls };
	}
	my @rows = rows_after({}, @stalls);

	like($rows[$_]{suggestion}, $cases->[$_][3], "@{ $stalls[$_] }{qw(cause command exemption)}") for keys @stalls;
	$node->sql('SELECT bulk_io_reset()');
	is_deeply([ stall_rows() ], [], 'these go with a reset');
}
is_deeply(
	[ grep { !$has_remedy{$_} } @sentences ],
	[ '"bulk_io.enabled" is off.', $all_busy->{exemption} ],
	'every reason not to slow work has been tried, here or with a setting');

# As many as are kept, and no two alike.
{
	my @rows = rows_after({}, map { +{ cause => 'statement', command => "COMMAND $_", longest_wait => WAIT + $_ } } 1 .. 4096);

	is_deeply([ map { $_->{evidence} =~ /was (\d+) ms/ ? $1 - WAIT : () } @rows ], [ reverse 4086 .. 4096 ], 'the ten worst get a row each');
	like("@{ $rows[-1] }{qw(finding evidence)}", qr/^lesser stalls 408\d stalls .* statement 408\d\./, 'and the rest share one');
}

$node->stop_ok;
done_testing();
