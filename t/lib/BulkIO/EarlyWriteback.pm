# Beside clients, what others leave in the kernel's cache goes out without a checkpoint.
package BulkIO::EarlyWriteback;

use strict;
use warnings FATAL => 'all';

use BulkIO::Client qw(start_client stop_client let_worker_look);
use BulkIO::Cluster;
use BulkIO::Strace;
use Test::More;

use constant { PAGES => 1000, POOL_PAGES => 128, FOLIO_PAGES => 256 };

# Test that the worker goes through all of the file, which the code dirties.  Anyone's sync
# may get there first, so the code is repeated until it has.  One call can send a whole folio.
sub _sent_ok
{
	my ($node, $strace, $file, $dirty, $name) = @_;
	my $worker = $node->worker_pid;
	my $megabytes = sub { ($node->status('writeback') =~ /(\d+) MB so far/)[0] // 0 };
	my (%folios, $pieces);

	my $is_sent = eval {
		$node->wait_for(
			'the blocks are sent',
			sub {
				for my $call (grep { $_->{pid} == $worker && $_->{path} eq $file } $strace->calls_during(sub { $dirty->(); let_worker_look() }))
				{
					my ($first, $count) = map { $_ / 8192 } @{ $call->{arguments} }[ 0, 1 ];

					$folios{ int($_ / FOLIO_PAGES) } = 1 for grep { $_ < PAGES } $first .. $first + $count - 1;
					$pieces++;
				}
				return keys %folios >= PAGES / FOLIO_PAGES && $megabytes->() * 128 >= PAGES - 2 * POOL_PAGES;
			});
		1;
	};
	ok($is_sent, "$name: the worker sends what was evicted") or die $@;
	cmp_ok($pieces, '>', 1, "$name: in pieces");
	return;
}

sub _check_quiet
{
	my ($node) = @_;

	# A new server has seen no client.  The last one has left the file dirty, and a ceiling would make it pace.
	$node->restart_with(fsync => 'off');
	$node->dirty('t');
	$node->disturb(writeback => 'watch', process => 'worker');
	$node->stop;
	utime time + 60, time + 60, $node->data_dir . "/$node->{file}" or die "could not touch the table: $!";
	$node->configure(fsync => 'on', 'bulk_io.writeback' => 'on', 'bulk_io.max_write_rate' => '1GB');
	$node->start;
	let_worker_look();
	is(scalar $node->calls('writeback'), 0, 'with no clients, nothing is sent');

	$node->reconfigure('bulk_io.writeback' => 'off', 'bulk_io.max_write_rate' => 0);
	my $client = start_client($node);
	$node->disturb(writeback => 'watch', process => 'worker');
	$node->dirty('t');
	let_worker_look() for 1, 2;
	is(scalar $node->calls('writeback'), 0, 'nor with bulk_io.writeback off');
	like($node->status('writeback'), qr/^f\|Set bulk_io.writeback/, 'which the status says');
	stop_client($node, $client);
	$node->heal;
	$node->configure('bulk_io.writeback' => 'on');
	return;
}

sub _check_hosts
{
	my ($node) = @_;

	for my $host (sort keys %{ BulkIO::Cluster->HOSTS })
	{
		$node->move_to($host);
		my $strace = BulkIO::Strace->start($node, 'sync_file_range');
		my $client = start_client($node);
		my $temporary = $node->begin('CREATE TEMPORARY TABLE scratch AS TABLE t');
		my $redo = $node->sql('SELECT redo_lsn FROM pg_control_checkpoint()');

		_sent_ok($node, $strace, $node->{file}, sub { $node->dirty('t') }, $host);
		is($node->sql('SELECT redo_lsn FROM pg_control_checkpoint()'), $redo, "$host: with no checkpoint");
		like($node->status('writeback'), qr/^t\|.* [1-9]\d* MB so far.*would wait \d+ s/, "$host: the status counts it");
		unlike(PostgreSQL::Test::Utils::slurp_file($strace->{file}), qr{/t\d+_\d+>}, "$host: a temporary table is left alone");
		$node->finish($temporary);
		stop_client($node, $client);
		$strace->stop;
		$node->start;
	}
	return;
}

sub _check_switches
{
	my ($node) = @_;
	my $is_held_back = "EXISTS (SELECT FROM bulk_io_activity WHERE kind = 'writeback' AND limited_by = 'ceiling')";

	$node->move_to('this kernel', 'bulk_io.max_write_rate' => '64kB', bgwriter_lru_maxpages => 100);
	is($node->sql('SELECT active FROM bulk_io_cleaner'), 'f', 'without clients, the cleaner does not start by itself');
	my $client = start_client($node);
	$node->wait_ok('active FROM bulk_io_cleaner', 'beside them it does');
	$node->reconfigure('bulk_io.cleaner' => 'off');
	$node->wait_ok('NOT active FROM bulk_io_cleaner', 'unless it is off');

	$node->wait_for('a ceiling holds it back', sub { $node->dirty('t'); $node->sql("SELECT $is_held_back") eq 't' });
	pass('it keeps to a ceiling, and shows in bulk_io_activity');
	$node->reconfigure('bulk_io.enabled' => 'off');
	$node->wait_ok('NOT EXISTS (TABLE bulk_io_activity)', 'bulk_io.enabled = off ends a sweep');
	$node->reconfigure('bulk_io.enabled' => 'on', 'bulk_io.max_write_rate' => 0, bgwriter_lru_maxpages => 0);
	stop_client($node, $client);
	return;
}

sub _check_standby
{
	my ($node, %options) = @_;
	my $standby = $node->launch_standby('standby', %options);
	my $strace = BulkIO::Strace->start($standby, 'sync_file_range');
	my $client = start_client($node);

	_sent_ok($standby, $strace, $node->{file}, sub { $node->dirty('t') }, 'on a standby');
	stop_client($node, $client);
	$strace->stop;
	return;
}

# A waiting call takes a lost write's error from any fsync that opens the file later, as a commit's does at this level.
sub _check_minimal_wal
{
	my ($node) = @_;

	for my $host ('this kernel', 'no cachestat')
	{
		$node->move_to($host, wal_level => 'minimal', max_wal_senders => 0);
		next if $node->status('writeback') =~ /^f/;
		my $client = start_client($node);
		$node->disturb($_ => 'watch', process => 'worker') for qw(writeback writeback_wait);
		$node->wait_for('it has had to wait', sub { $node->dirty('t'); $node->calls('writeback') > 20 });
		is(scalar $node->calls('writeback_wait'), 0, "$host: under minimal WAL, the worker never waits in the kernel");
		stop_client($node, $client);
	}
	$node->move_to('no probes');
	like($node->status('writeback'), qr/^f\|.*wal_level.*lost write/, 'with no other way to wait, it does not run');
	$node->configure(wal_level => 'replica');
	return;
}

# Without cachestat, the worker does wait in the kernel.
sub _check_lost_write
{
	my ($node) = @_;
	my $rows = $node->sql('SELECT sum(n) FROM t');

	$node->move_to('no cachestat');
	my $offset = -s $node->logfile;
	my $client = start_client($node);
	$node->disturb(writeback_wait => 'EIO', process => 'worker');
	$node->wait_for(
		'the server stops',
		sub {
			PostgreSQL::Test::Utils::system_log('psql', '-XAtqo', '/dev/null', '-c', 'SELECT FROM t FOR UPDATE', $node->connstr('postgres'));
			return $node->log_contains(qr/PANIC: +could not write back file/, $offset);
		});
	$node->finish($client);
	$node->recover;
	is($node->sql('SELECT sum(n) FROM t'), $rows, 'a lost write stops the server, which recovers');
	return;
}

# The options are those of launch().
sub run
{
	my (%options) = @_;
	my $node = BulkIO::Cluster->launch(
		'main', %options,
		shim => 1,
		init => [ allows_streaming => 1 ],
		settings => { fsync => 'on', shared_buffers => POOL_PAGES, recovery_init_sync_method => 'syncfs', log_statement => 'none' });

	$node->create_paged_table('t', PAGES);
	$node->{file} = $node->sql("CHECKPOINT; SELECT pg_relation_filepath('t')");
	_check_quiet($node);
	_check_hosts($node);
	_check_switches($node);
	_check_standby($node, %options);
	_check_minimal_wal($node);
	_check_lost_write($node);
	$node->stop_ok;
	return;
}

1;
