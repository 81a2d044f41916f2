# Recovery repairs pages that hold a mixture of old and new sectors.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(RING_COMMAND launch_faulty change prepare_ring press_cleaner stored_ok);
use BulkIO::Tearing qw(snapshot tear);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = launch_faulty('main',
	settings => { shared_buffers => '4MB', max_worker_processes => 2 });

# Run the code after a sync, then crash and tear whatever it wrote.
sub crash_during
{
	my ($name, $code) = @_;

	prepare_ring($node);
	my $old = snapshot($node, $node->{file});
	my $session = $code->();
	$node->stop('immediate');
	$session->{run}->finish if ref $session;

	cmp_ok(tear($old), '>', 0, "$name: pages are torn");
	return;
}

my %writers = (
	'checkpoint' => sub {
		change($node);
		$node->attach('bulk-io-before-sync', 'wait');
		my $session = $node->begin('CHECKPOINT');
		$node->wait_at('bulk-io-before-sync');
		return $session;
	},
	'bulk_io_flush' => sub {
		change($node);
		$node->sql("SELECT bulk_io_flush('t')");
	},
	'hint bits alone' => sub {
		$node->sql("SELECT count(*) FROM t; SELECT bulk_io_flush('t')");
	},
	'write-behind' => sub { $node->sql(RING_COMMAND) },
	'cleaner' => sub {
		$node->reconfigure('bulk_io.cleaner' => 'on');
		$node->disturb(write => 'watch', process => 'cleaner');
		press_cleaner($node, 'write');
		$node->configure('bulk_io.cleaner' => 'off');
	});

for my $engine ($node->ENGINES)
{
	$node->use_engine($engine);
	for my $source (sort keys %writers)
	{
		crash_during("$engine, $source", $writers{$source});
		$node->start;
		stored_ok($node, "$engine, $source: recovery repairs them");
	}
}

$node->stop_ok;
command_ok([ 'pg_checksums', '--check', $node->data_dir ],
	'every checksum is right');

# The same damage shows when there are no page images to repair it with.
$node->configure(full_page_writes => 'off');
$node->start;
crash_during('no full-page writes', $writers{bulk_io_flush});
my $offset = -s $node->logfile;
$node->start(fail_ok => 1);
ok($node->log_contains(qr/invalid page in block/, $offset),
	'unrepaired tears are noticed');

done_testing();
