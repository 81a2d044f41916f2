# The manual's SQL runs, and it covers every setting, column and wait event.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = BulkIO::Cluster->launch('main');
my $manual = '';

for my $page ('README.md', glob 'docs/*.md')
{
	my $text = slurp_file($page);

	$manual .= $text;
	unlike($node->messages($_), qr/ERROR|WARNING/, "$page: " . (split /\n/)[0])
	  for $text =~ /^```sql\n(.*?)^```/msg;
}

my @names = split /\n/, $node->sql(
	q{SELECT name FROM pg_settings WHERE name LIKE 'bulk\_io.%'
	UNION SELECT unnest(proargnames) FROM pg_proc WHERE proname LIKE 'bulk\_io\_%'
	UNION SELECT feature FROM bulk_io_status()});
push @names, slurp_file('src/base/waits.c') =~ /"(BulkIO\w+)"/g;
is(scalar(grep { /^(bulk_io\.elevator|buffers_written|preload|BulkIOThrottle)$/ } @names), 4, 'there are names of each kind to look for');
is_deeply([ grep { index($manual, "`$_`") < 0 } @names ], [], 'all are in the manual');

done_testing();
