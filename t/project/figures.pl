# The manual's tables are what scripts/bench makes of the committed results.
use strict;
use warnings FATAL => 'all';

use File::Spec;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $copy = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
system_or_bail(qw(cp -r README.md docs bench scripts), $copy);
mkdir "$copy/run";
my @files = ('README.md', 'bench/figures.md', 'docs/results.json', glob 'docs/*.md');
my @publish = ("$copy/scripts/bench", '--publish', "$copy/run");

sub changed_files { return [ grep { slurp_file("$copy/$_") ne slurp_file($_) } @files ] }

# Put the committed results into the run's folder, after $edit has had its way with them.
sub make_run
{
	my ($edit) = @_;
	my $run = decode_json(slurp_file('docs/results.json'));

	$_->{environment}{commit} = 'same' for values %$run;
	$edit->($run);
	unlink "$copy/run/results.json";
	append_to_file("$copy/run/results.json", encode_json($run));
	return;
}

command_fails_like(\@publish, qr/holds no results/, 'an empty folder is refused');
append_to_file("$copy/run/results.json", slurp_file('docs/results.json') =~ s/.*^("stop": .*?),?\n.*/{$1}/msr);
command_ok(\@publish, 'one of the committed results is published again');
is_deeply(changed_files(), [], 'which changes nothing');

for my $case (
	[ 'a quick run', qr/stop ran with --quick or --set/, sub { $_[0]{stop}{environment}{quick} = JSON::PP::true } ],
	[ 'other settings', qr/stop ran with --quick or --set/, sub { $_[0]{stop}{environment}{settings} = { a => 1 } } ],
	[ 'a mixture of commits', qr/several commits/, sub { $_[0]{stop}{environment}{commit} = 'other' } ],
	[ 'a missing figure', qr/no figure "fast stop" of stop;/, sub { $_[0]{stop}{figures} = [] } ])
{
	make_run($case->[2]);
	command_fails_like(\@publish, $case->[1], "$case->[0] is refused");
	is_deeply(changed_files(), [], 'and changes nothing');
}

make_run(sub { $_->{samples}{ours} = [ 98, 99, 97 ] for grep { $_->{label} eq 'fast stop' } @{ $_[0]{stop}{figures} } });
command_ok(\@publish, 'a run with a slower stop is published');
my $page = slurp_file("$copy/bench/figures.md");
like($page, qr/^\| patched 18: the stop .* \| 98 s \(97 to 99\) \| \S+ 3\.3 s: missed \|$/m, 'its table has the spread and the verdict');
like($page, qr/^\| `stop` \| fast stop \| 98 s \|/m, 'and it is listed as a miss');

make_run(
	sub {
		my ($run) = @_;
		delete @$run{ grep { $_ ne 'day-none@17' } keys %$run };
		$_->{environment}{commit} = 'other' for values %$run;
		$_->{samples}{ours} = [ 98, 99, 97 ] for grep { $_->{label} eq 'p99' } @{ $run->{'day-none@17'}{figures} };
	});
command_ok(\@publish, 'a workload of another commit is published by itself');
like(slurp_file("$copy/README.md"), qr/^\| p99 with no bulk work .* \| 98 ms \|$/m, 'the README has its median');
like(slurp_file("$copy/bench/figures.md"), qr/^\| `stop` \| fast stop \| 98 s \|/m, 'the other workloads stay');
like(slurp_file("$copy/bench/figures.md"), qr/^\| commit other \| `day-none\@17`: .*\n\| commit same \| all other workloads: /m, 'and each has its commit');

# One result, as if it had been measured on each kind of host in turn.
mkdir "$copy/hosts";
system_or_bail(qw(/usr/bin/python3 -B -c), <<'END', "$copy/hosts");
import sys
from pathlib import Path
from bench import __main__, results
for volumes, refused in ("ext4", ""), ("xfs", ""), ("ext4", "cachestat,mincore"), ("xfs", "cachestat"):
    result = results.load(Path("docs/results.json"))["day-copy@17"]
    result.environment |= {"volumes": volumes, "refused": refused}
    result.charts = [results.Chart("copy", "x", "y", {"panel": {"side": [(0, 1)]}})]
    __main__.record("day-copy@17", result, Path(sys.argv[1]))
END
is_deeply(
	[ sort keys %{ decode_json(slurp_file("$copy/hosts/results.json")) } ],
	[ map { "day-copy\@17$_" } '', ' on xfs', ' on xfs without cachestat', ' without cachestat mincore' ],
	"a result on another kind of host does not replace the usual one's");
is(scalar(grep { /\.png$/ } slurp_dir("$copy/hosts")), 4, 'nor does its plot');

command_fails_like([ 'scripts/bench', @{ $_->[0] } ], $_->[1], "@{ $_->[0] } is refused")
  for (
	[ ['stop@14'], qr/must be 15 to 18/ ],
	[ ['stop@'], qr/must be 15 to 18/ ],
	[ ['dense@15'], qr/needs a patched server/ ],
	[ [qw(--manual stop)], qr/chooses the workloads/ ],
	[ [qw(--publish docs stop)], qr/runs nothing/ ]);
is((run_command([qw(/usr/bin/python3 -B -m bench --name-servers --unpatched 16 stop stop@15)]))[0],
	'stock-15 stock-16', "a workload's own version wins over --unpatched");

done_testing();
