# Denying the extension each thing that it acquires, in turn; see t/faults/scarcity.c.
package BulkIO::Shortages;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Test::More;

our @EXPORT_OK = qw(shortages_ok);

my %kinds = (
	malloc => [ 'ENOMEM', qr/could not get memory/ ],
	open => [ 'EMFILE', qr/could not open a file/ ]);

# Returns what went wrong, or nothing if the run had no more than "skip" acquisitions.
sub _deny
{
	my ($node, $case, $kind, %turn) = @_;
	my ($error, $reason) = @{ $kinds{$kind} };

	# A process keeps some of what it has got, and asks for that only once.
	$node->restart_with if $ENV{BULK_IO_LONG} || $turn{skip} == 0;
	$case->{prepare}->();
	$node->disturb($kind => $error, %turn, process => $case->{process});
	my $offset = -s $node->logfile;
	my $messages = $case->{run}->();
	$node->heal;
	return if $node->calls($kind) <= $turn{skip};

	my @wrong = grep { $_ } $messages, $case->{check}->();

	# Core closes other files and tries again, so a passing shortage may go unnoticed.
	if ($case->{row} && $turn{count} > 1)
	{
		my $fallback = $case->{row}->()->{fallback} // 'no fallback';

		# Saving the learnt costs is no part of the work, and only the log tells of it.
		push @wrong, $fallback if $fallback !~ $reason && !$node->log_contains(qr/could not write file ".*\.costs"/, $offset);
	}
	return [ map { "from call $turn{skip}, for $turn{count}: $_" } @wrong ];
}

# Run a case again and again, with one acquisition after another failing: first
# that alone, and then all the later ones too.  The case is a hash:
#   process  a part of the title of the process that is denied
#   kinds    what it acquires, by default malloc and open
#   prepare  code to run before
#   run      code that returns its errors and warnings
#   check    code that returns whatever else is wrong afterwards
#   row      code that returns the row which must say why, if there is one
sub shortages_ok
{
	my ($node, $name, %case) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	for my $kind (@{ $case{kinds} // [ sort keys %kinds ] })
	{
		my @outcomes;
		eval {
			for my $count (1, 1_000_000)
			{
				for (my $skip = 0; my $outcome = _deny($node, \%case, $kind, skip => $skip, count => $count); $skip++)
				{
					push @outcomes, $outcome;
				}
			}
			1;
		} or push @outcomes, ["the server stopped answering: $@"];
		note "$name: $kind was denied in " . @outcomes . ' runs';
		ok(@outcomes, "$name: $kind was denied");
		is(join("\n", map { @$_ } @outcomes), '', "$name: without $kind, the work gets done and the row says why");
	}
	return;
}

1;
