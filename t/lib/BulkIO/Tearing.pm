# What a power cut can do to unsynced writes, and a killed process cannot.
package BulkIO::Tearing;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter 'import';
use List::Util qw(min shuffle);
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(snapshot tear);

use constant { SECTOR => 512, PAGE => 8192 };

my $seed = $ENV{BULK_IO_SEED} // 1;
note "BULK_IO_SEED=$seed";
srand $seed;

# Remember these files of the data directory.  Take it when they were last
# synced, as after a checkpoint: tear() can undo any later write.
sub snapshot
{
	my ($node, @files) = @_;
	return { map { $_ => slurp_file($_) } map { $node->data_dir . "/$_" } @files };
}

# Of the sectors that differ, one stays old, one new, and the rest are either.
# A page with only one such sector cannot tear, and loses its write.
sub _mix
{
	my ($old, $new) = @_;
	my @changed = grep { substr($old, $_, SECTOR) ne substr($new, $_, SECTOR) }
	  map { $_ * SECTOR } 0 .. PAGE / SECTOR - 1;
	my ($lost, undef, @either) = shuffle(@changed);

	substr($new, $_, SECTOR, substr($old, $_, SECTOR)) for $lost, grep { rand 1 < 0.5 } @either;
	return $new;
}

sub _tear_file
{
	my ($path, $before) = @_;
	my $after = slurp_file($path);
	my $torn = 0;

	open my $file, '+<:raw', $path or croak "could not open $path: $!";
	for (my $at = 0; $at < min(length $before, length $after); $at += PAGE)
	{
		my ($old, $new) = map { substr($_, $at, PAGE) } $before, $after;
		next if $old eq $new;

		my $mixed = _mix($old, $new);
		$torn++ if $mixed ne $old;
		seek $file, $at, 0 or croak "could not seek in $path: $!";
		print {$file} $mixed;
	}
	close $file or croak "could not write $path: $!";
	return $torn;
}

# With the server down, mix old and new sectors in every page that has changed
# since the snapshot.  Returns the number of pages that are now neither.
sub tear
{
	my ($snapshot) = @_;
	my $torn = 0;

	$torn += _tear_file($_, $snapshot->{$_}) for grep { -e } sort keys %$snapshot;
	return $torn;
}

1;
