# scripts/demo --stagger: its bars, its summary and its prompt.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename dirname);
use File::Spec;
use IPC::Run;
use List::Util qw(max sum);
use PostgreSQL::Test::Utils;
use Test::More;

# This account may be unable to write to the cache, so lend its contents to another.
my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my $build = dirname($ENV{BULK_IO_STAGGER_TREE});
my ($flavor) = basename($build) =~ /^(\w+)-/;
mkdir "$scratch/$_" for qw(server source);
system_or_bail('ln', '-s', $build, "$scratch/server");
system_or_bail('ln', '-s', $_, "$scratch/source") for glob "$build/../../source/postgresql-*";
local $ENV{BULK_IO_CACHE} = $scratch;

my $query = "SELECT 'prompt: ' || current_setting('bulk_io.stagger_fpw') || ', ' || count(*) FROM wal_rates";
my ($output, $errors);
ok(IPC::Run::run([ qw(scripts/demo --stagger --psql --flavor), $flavor ], \$query, \$output, \$errors), 'the demo runs')
  or diag $errors;
note $output;

my @lines = map { [/^ *(\d+) +([\d.]+) ([#>]*) +([\d.]+) ([#>]*)$/] } grep { /^ *\d+ +\d/ } split /\n/, $output;
is_deeply([ map { $_->[0] } @lines ], [ 1 .. 60 ], 'it has a line for each second');

for my $side ([ off => 1 ], [ on => 3 ])
{
	my ($setting, $column) = @$side;
	my @rates = map { $_->[$column] } grep { $_->[0] >= 30 } @lines;
	my @wrong = grep { abs(length($_->[ $column + 1 ]) - 2 * ($_->[$column] > 15 ? 15 : $_->[$column])) > 0.7 } @lines;
	is(scalar @wrong, 0, "$setting: the bars are as long as the rates");

	my ($mean, $peak, $ratio) = $output =~ /^ $setting +\| +([\d.]+) \| +([\d.]+) \| +([\d.]+)$/m;
	cmp_ok($peak, '>', 0, "$setting: WAL was written");
	cmp_ok(abs($peak - max(@rates)), '<', 0.11, "$setting: the peak is that of the lines");
	cmp_ok(abs($mean - sum(@rates) / @rates), '<', 0.11, "$setting: so is the mean");
	cmp_ok(abs($ratio * $mean - $peak), '<', 0.06 * ($ratio + $mean + 1), "$setting: and the ratio is theirs");
}

like($output, qr/^Staggered checkpoints completed: ([1-9]\d*) of \1\.$/m, 'every checkpoint was staggered');
like($output, qr/prompt: on, 60/, 'the prompt is at the staggering server');

done_testing();
