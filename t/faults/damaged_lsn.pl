# A page whose LSN lies beyond the end of WAL cannot be written.  The error must
# say which page it is, whoever tries.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant DAMAGED => 70;

# Without checksums the page can be read, and hint bits dirty it with no new LSN.
my $node = BulkIO::Cluster->launch('main', init => [ no_data_checksums => 1 ]);
$node->create_paged_table('t', 300);
my $file = $node->sql("SELECT pg_relation_filepath('t')");
$node->stop;

open my $table, '+<:raw', $node->data_dir . "/$file" or die "could not open $file: $!";
seek $table, DAMAGED * 8192, 0 or die "could not seek in $file: $!";
print {$table} pack('LL', 0xBAD, 0);
close $table or die "could not write $file: $!";
$node->start;

my $error = qr{ERROR:  xlog flush request BAD/0 is not satisfied.*\n.*CONTEXT:  };
my $block = DAMAGED;
my $run = qr/${error}writing blocks \d+\.\.\d+ of relation "$file", of which $block has the highest LSN/;

like(
	$node->messages("VACUUM (BUFFER_USAGE_LIMIT '256kB') t"),
	qr/${error}writing block $block of relation "$file"/,
	'write-behind names the page');
like($node->messages("SELECT bulk_io_flush('t')"), $run, 'so does a flush');

my $offset = -s $node->logfile;
like($node->messages('CHECKPOINT'), qr/checkpoint request failed/, 'a checkpoint fails');
ok($node->log_contains($run, $offset), 'and names it in the log');

is($node->messages('DROP TABLE t; CHECKPOINT'), '', 'without the table, checkpoints succeed again');
$node->stop;

done_testing();
