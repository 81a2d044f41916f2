# When the kernel grants no AIO context, the work is done without, and says so.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(launch_faulty change recovers_ok);
use Test::More;

my $node = launch_faulty('main');
my $status = "SELECT * FROM bulk_io_status() WHERE feature = '%s'";
my %reasons = (
	EAGAIN => qr/io_setup failed: .*fs\.aio-max-nr/,
	ENOSYS => qr/io_setup failed: Function not implemented/);

for my $error (sort keys %reasons)
{
	$node->disturb(io_setup => $error);
	$node->use_engine('libaio');

	change($node);
	$node->sql("SELECT bulk_io_flush('t')");
	my $flush = $node->last_flush;
	is($flush->{engine}, 'vectored', "$error: a flush falls back");
	like($flush->{fallback}, $reasons{$error}, "$error: its row says why");

	change($node);
	$node->disturb(fsync => 'watch');
	my $row = $node->checkpoint;
	is( "$row->{engine} $row->{sync_engine}",
		'vectored core',
		"$error: a checkpoint falls back");
	like($row->{fallback}, $reasons{$error}, "$error: its row says why");
	is(scalar $node->calls('fsync'), 1, "$error: the file is synced");

	for my $feature (qw(libaio overlapped_sync))
	{
		my $state = $node->row(sprintf $status, $feature);
		ok(!$state->{active}, "$error: $feature is not active");
		like($state->{detail}, $reasons{$error},
			"$error: the status of $feature says why");
	}
	recovers_ok($node, $error);

	change($node);
	$row = $node->checkpoint;
	is( "$row->{engine} $row->{sync_engine}",
		'libaio libaio',
		"$error: libaio returns without a restart");
	ok($node->row(sprintf $status, 'libaio')->{active},
		"$error: and the status follows");
}

$node->stop_ok;
done_testing();
