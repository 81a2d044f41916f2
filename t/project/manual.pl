# The manual's examples run, its links lead somewhere, and it covers every setting, column and wait event.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use File::Basename qw(dirname);
use File::Find qw(find);
use List::Util qw(first max);
use PostgreSQL::Test::Utils;
use Test::More;

my @pages = ('README.md', glob 'docs/*.md');
my $manual = join '', map { slurp_file($_) } @pages;

# The lines that need more than a server: each with the file that runs it, and how that file spells it.
# There buildah stands in for Docker.
my @elsewhere = (
	[ 'scripts/test', '.ci/run', qr{^exec scripts/test$}m ],
	[ 'scripts/demo', 'scripts/lib/testing.sh', qr{/scripts/demo"} ],
	[ 'make && sudo make install', 't/packages/stock.pl', qr/\$make install\b/ ],
	[ 'make dist', 't/packages/rpm.pl', qr{make -C /clone dist} ],
	[   q{rpmbuild -bb --define 'pgmajorversion 17' --define "_sourcedir $PWD" packaging/rpm/bulk_io_elevator.spec},
		't/packages/rpm.pl',
		qr{rpmbuild -bb .* --define "_sourcedir \$PWD" packaging/rpm/bulk_io_elevator\.spec}
	],
	[   'docker build --pull -f packaging/docker/Dockerfile --build-arg BASE=postgres:17 -t postgres-bulk-io:17 .',
		't/packages/images.pl',
		qr{--build-arg BASE=\S+ -f packaging/\$_/Dockerfile [^\n]*\s+for qw\(.*\bdocker\b}
	],
	[   'docker build --pull -f packaging/cnpg/Dockerfile -t bulk-io-elevator:18-trixie .',
		't/packages/images.pl',
		qr{-f packaging/\$_/Dockerfile [^\n]*\s+for qw\(.*\bcnpg\b}
	],
	[ 'sudo apt install postgresql-server-dev-17', 't/packages/installed.pl', qr/apt-get install .*postgresql-server-dev-/ ],
	[ 'scripts/build-debs --installed debs', 't/packages/installed.pl', qr{scripts/build-debs --installed } ],
	[ 'sudo apt install ./debs/postgresql-17-bulk-io-elevator_*.deb', 't/packages/installed.pl', qr{apt-get install .*/\*\.deb} ],
	[   'sudo pg_conftool 17 main set shared_preload_libraries bulk_io_elevator',
		't/packages/stock.pl',
		qr/pg_conftool \S+ main set shared_preload_libraries bulk_io_elevator/
	],
	[ 'sudo systemctl restart postgresql@17-main', 't/packages/debian.pl', qr/systemctl restart postgresql\\\@\d+-main/ ],
	[ 'scripts/build-debs debs', 't/packages/debian.pl', qr{'scripts/build-debs', \$folder} ],
	[   'sudo apt install ./debs/libpq5_*.deb ./debs/postgresql-client-18_*.deb ./debs/postgresql-18_*.deb'
		  . ' ./debs/postgresql-18-bulk-io-elevator_*.deb',
		't/packages/debian.pl',
		qr{/debs/libpq5_\*\.deb .* /debs/postgresql-18-bulk-io-elevator_\*\.deb.*apt-get install -y \$packages}s
	],
	[ 'scripts/install-server /opt/pg18', 't/long/install_server.pl', qr{'scripts/install-server', \$prefix} ],
	[ 'patch -p1 --fuzz=0 < /path/to/core-hook.patch', 'scripts/lib/build.sh', qr/patch -p1 --fuzz=0 / ],
	[   '#include "extension/bulk_io_elevator/bulk_io_elevator.h"',
		'examples/reverse_elevator/reverse_elevator.c',
		qr{^#include "extension/bulk_io_elevator/bulk_io_elevator\.h"$}m
	]);
my %is_used;

my $node = BulkIO::Cluster->launch('main', stagger => 1, init => [ allows_streaming => 1 ]);

sub lines_of
{
	my ($block) = @_;
	my @lines = map { s/\s+# .*//r } split /\n/, $block =~ s/\s*\\\n\s*/ /gr;
	return @lines;
}

sub settings_ok
{
	my ($block, $name) = @_;
	my %settings = map { /^(\S+) = '?(.*?)'?$/ } lines_of($block);
	my $file = $node->data_dir . '/postgresql.conf';
	my $before = slurp_file($file);

	append_to_file($file, $block);
	$node->reconfigure;
	is_deeply({ map { $_ => $node->sql("SHOW $_") } keys %settings }, \%settings, $name);
	truncate $file, length $before or die "could not truncate $file: $!";
	$node->reconfigure;
	return;
}

sub runs_elsewhere_ok
{
	my ($line, $page) = @_;
	my $entry = first { $_->[0] eq $line } @elsewhere;

	return fail("$page: no test is known to run: $line") unless $entry;
	my (undef, $file, $spelling) = @$entry;
	$is_used{$line} = 1;
	return ok(-f $file && slurp_file($file) =~ $spelling, "$page: $file runs: $line");
}

# The anchors that GitHub gives a page's headings.
sub anchors_of
{
	my ($page) = @_;
	my @anchors = map { lc s/[^\w -]//gr =~ tr/ /-/r } slurp_file($page) =~ /^#+ (.*)/mg;
	return @anchors;
}

sub leads_somewhere
{
	my ($page, $link) = @_;
	my ($path, $anchor) = split /#/, $link;
	my $target = length $path ? dirname($page) . "/$path" : $page;

	return -e $target && (!defined $anchor || grep { $_ eq $anchor } anchors_of($target));
}

# A stall for the queries to show, with the cause that has the longest name.
$node->worker_pid;
$node->reconfigure(synchronous_standby_names => 'absent');
my $client = $node->begin(
	q{DO $$ BEGIN LOOP
		PERFORM pg_logical_emit_message(true, '', ''), pg_sleep(0.03);
		COMMIT;
	END LOOP; END $$});
$node->wait_until('EXISTS (SELECT FROM bulk_io_latency WHERE commit_max > 300)');
$node->reconfigure(synchronous_standby_names => '');
$node->sql("SELECT pg_terminate_backend($client->{pid})");
$node->finish($client);
$node->wait_until('EXISTS (TABLE bulk_io_stalls)');

my ($first_query) = $manual =~ /^```sql\n(.*?)^```/ms;
my $answer = $node->safe_psql('postgres', $first_query, extra_params => [ '--pset=format=aligned', '--pset=tuples_only=off' ]);
like($answer, qr/^ *cause +\|.*^ synchronous standby \|/ms, "the README's first query shows a stall");
cmp_ok(max(map { length } split /\n/, $first_query . $answer), '<=', 100, 'and fits in 100 columns, with its answer');

for my $page (@pages)
{
	my $text = slurp_file($page);

	while ($text =~ /^ *```(.*?)\n(.*?)^ *```/msg)
	{
		my ($language, $block) = ($1, $2);
		my $name = "$page: " . (split /\n/, $block)[0];

		if ($language eq 'sql') { unlike($node->messages($block), qr/ERROR|FATAL|WARNING/, $name) }
		elsif ($language eq 'ini') { settings_ok($block, $name) }
		else { runs_elsewhere_ok($_, $page) for lines_of($block) }
	}
}
is_deeply([ grep { !$is_used{$_} } map { $_->[0] } @elsewhere ], [], 'the manual still has each line of the table');

my @names = split /\n/, $node->sql(
	q{SELECT name FROM pg_settings WHERE name LIKE 'bulk\_io.%'
	UNION SELECT unnest(proargnames) FROM pg_proc WHERE proname LIKE 'bulk\_io\_%'
	UNION SELECT feature FROM bulk_io_status()
	UNION SELECT cause FROM bulk_io_stall_totals});
push @names, slurp_file('src/base/waits.c') =~ /"(BulkIO\w+)"/g;
is(scalar(grep { /^(bulk_io\.elevator|buffers_written|preload|unknown|BulkIOThrottle)$/ } @names), 5,
	'there are names of each kind to look for');
is_deeply([ grep { index($manual, "`$_`") < 0 } @names ], [], 'all are in the manual');

my @functions = split /\n/, $node->sql(q{SELECT proname FROM pg_proc WHERE proname LIKE 'bulk\_io\_%'});
is_deeply([ grep { slurp_file('docs/sql.md') !~ /\b$_\b/ } @functions ], [], 'each view and function is in the reference');

my @all_pages = glob '*.md';
find({ no_chdir => 1, wanted => sub { push @all_pages, $_ if /\.md$/ } }, qw(bench docs examples packaging src t));
for my $page (sort @all_pages)
{
	is_deeply([ grep { !/^https?:/ && !leads_somewhere($page, $_) } slurp_file($page) =~ /\]\(([^)]+)\)/g ],
		[], "$page: its links lead somewhere");
}

cmp_ok(scalar(() = $manual =~ /\S+/g), '<=', 12_500, "the manual stays short; how the code works belongs beside the code");

done_testing();
