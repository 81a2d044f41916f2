# Short and failed writes, in every engine and from every source of writes.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(COMMANDS PAGES RUN_PAGES launch_faulty change buffers recovers_ok);
use Test::More;

my $node = launch_faulty('main');
my %commands = %{ +COMMANDS };
my $flush_of_t = 'SELECT * FROM bulk_io_flushes WHERE buffers_written >= 200 ORDER BY id DESC LIMIT 1';
my %errors =
  (ENOSPC => 'No space left on device', EIO => 'Input/output error');

for my $engine ($node->ENGINES)
{
	$node->use_engine($engine);
	my $first_write = $engine eq 'single' ? 1 : RUN_PAGES;

	for my $source (sort keys %commands)
	{
		my $name = "$engine, $source, short write";
		change($node);
		$node->disturb(write => 'short');
		is($node->messages($commands{$source}), '', "$name: no error");
		ok(scalar $node->calls('write'), "$name: it happened");
		is(buffers($node, 'dirty'), 0, "$name: all pages are written");
		my $row =
		  $source eq 'checkpoint' ? $node->last_checkpoint : $node->row($flush_of_t);
		is($row->{engine}, $engine, "$name: by that engine");
		recovers_ok($node, $name);

		for my $error (sort keys %errors)
		{
			$name = "$engine, $source, $error";
			my $offset = -s $node->logfile;
			change($node);
			$node->disturb(write => $error, skip => 1);
			like($node->messages($commands{$source}),
				qr/ERROR/, "$name: the command fails");
			ok( $node->log_contains(
					qr/ERROR:  could not write blocks .*$errors{$error}/,
					$offset),
				"$name: the log says why");
			cmp_ok(
				buffers($node, 'dirty'), '>=',
				PAGES - $first_write,
				"$name: unwritten pages stay dirty");
			recovers_ok($node, $name);
		}
	}
}

# Core warns of each buffer that has failed before, and holds one at a time.
for my $engine ($node->ENGINES)
{
	$node->use_engine($engine);
	change($node);
	$node->disturb(write => 'EIO');
	$node->messages('CHECKPOINT');
	my $offset = -s $node->logfile;
	$node->messages('CHECKPOINT');
	is(scalar(() = substr($node->log_content, $offset) =~ /Multiple failures/g), 1, "$engine: a retry that fails warns once");
	recovers_ok($node, "$engine, retry");
}

# Trouble that passes costs libaio a second attempt, and no more.
$node->use_engine('libaio');
for my $case (
	[ write => 'EIO', 1 ],
	[ io_submit => 'EAGAIN', 1000 ],
	[ io_submit => 'EINTR', 3 ],
	[ io_getevents => 'EINTR', 3 ])
{
	my ($kind, $error, $count) = @$case;
	for my $source (sort keys %commands)
	{
		my $name = "libaio, $source, passing $error from $kind";
		change($node);
		$node->disturb($kind => $error, count => $count);
		is($node->messages($commands{$source}), '', "$name: no error");
		ok(scalar $node->calls($kind), "$name: it happened");
		recovers_ok($node, $name);
	}
}

# Writes that cannot be waited for could land at any time.
change($node);
$node->disturb(io_getevents => 'EINVAL');
$node->messages('CHECKPOINT');
$node->recover;
ok($node->log_contains(qr/PANIC:  could not wait for asynchronous I\/O/),
	'a failed wait is a PANIC');
recovers_ok($node, 'after the PANIC');

$node->stop_ok;
done_testing();
