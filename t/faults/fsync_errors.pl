# A failed fsync has the effect that it has in stock, overlapped or not.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(launch_faulty change recovers_ok);
use Test::More;

my $node = launch_faulty('main');
my $redo = 'SELECT redo_lsn FROM pg_control_checkpoint()';
my $failure = qr/could not fsync file "$node->{file}": Input\/output error/;

# Like the kernel, the shim reports the error once: a second try would succeed.
sub fail_one_fsync
{
	my $offset = -s $node->logfile;
	change($node);
	$node->disturb(fsync => 'EIO', count => 1);
	return $offset;
}

sub test_panic
{
	my ($name) = @_;
	my $before = $node->sql("CHECKPOINT; $redo");
	my $offset = fail_one_fsync();

	$node->messages('CHECKPOINT');
	ok($node->log_contains(qr/PANIC:  $failure/, $offset),
		"$name: a failed fsync is a PANIC")
	  or die 'the server carried on';
	is(scalar $node->calls('fsync'), 1, "$name: it is not tried again");
	$node->recover;
	ok($node->log_contains(qr/redo starts at $before/, $offset),
		"$name: recovery starts from the checkpoint before");
	recovers_ok($node, $name);
	return;
}

sub test_retry
{
	my ($name) = @_;
	my $before = $node->sql("CHECKPOINT; $redo");
	my $offset = fail_one_fsync();

	$name .= ', data_sync_retry';
	like(
		$node->messages('CHECKPOINT'),
		qr/checkpoint request failed/,
		"$name: the checkpoint fails");
	ok($node->log_contains(qr/ERROR:  $failure/, $offset),
		"$name: the log says why");
	is(scalar $node->calls('fsync'), 1, "$name: it is not tried again");
	is($node->sql($redo), $before, "$name: the redo pointer stays");
	$node->sql('CHECKPOINT');
	is(scalar $node->calls('fsync'),
		2, "$name: the next checkpoint syncs the file");
	recovers_ok($node, $name);
	return;
}

for my $engine (qw(auto libaio vectored single off))
{
	$node->restart_with(
		$node->engine_settings($engine eq 'off' ? 'auto' : $engine),
		'bulk_io.elevator' => $engine eq 'off' ? 'off' : 'tablespace_rr',
		data_sync_retry => 'off');
	change($node);
	is( $node->checkpoint->{sync_engine},
		$engine =~ /auto|libaio/ ? 'libaio' : 'core',
		"$engine: the expected code syncs");
	test_panic($engine);

	$node->restart_with(data_sync_retry => 'on');
	test_retry($engine);
}

# Another error, raised while the failing fsync is in flight, must not hide it.
$node->restart_with('bulk_io.elevator' => 'sorted', data_sync_retry => 'off');
change($node);
$node->attach('bulk-io-fsync-submitted', 'error');
$node->disturb(fsync => 'EIO', count => 1, file => 'base/*');
my $offset = -s $node->logfile;
$node->messages('CHECKPOINT');
ok( $node->log_contains(qr/PANIC:  could not fsync file/, $offset),
	'an fsync that fails during error cleanup is a PANIC'
) or die 'the server carried on';
$node->recover;
recovers_ok($node, 'error cleanup');

$node->stop_ok;
done_testing();
