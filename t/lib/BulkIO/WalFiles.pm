# Looking at pg_wal, and moving through it.
package BulkIO::WalFiles;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Utils qw(slurp_dir);

our @EXPORT_OK = qw(wal_files current_file files_ahead files_made temporary_file switch_files wait_for_files);

sub wal_files
{
	my ($node) = @_;
	my @names = sort grep { /^[0-9A-F]{24}$/ } slurp_dir($node->data_dir . '/pg_wal');
	return @names;
}

sub current_file
{
	my ($node) = @_;
	return $node->sql('SELECT pg_walfile_name(pg_current_wal_insert_lsn())');
}

sub files_ahead
{
	my ($node) = @_;
	my $current = current_file($node);
	my @names = grep { $_ gt $current } wal_files($node);
	return @names;
}

# By the extension, since the server started; undefined while the status shows a problem.
sub files_made
{
	my ($node) = @_;
	return ($node->status('preallocate_wal') =~ /(\d+) so far/)[0];
}

sub temporary_file
{
	my ($node) = @_;
	return $node->data_dir . '/pg_wal/xlogtemp.bulk_io';
}

# Go on by so many files, and commit a row of "marks" into each.
sub switch_files
{
	my ($node, $count) = @_;
	$node->sql('INSERT INTO marks DEFAULT VALUES;' . 'SELECT pg_switch_wal(); INSERT INTO marks DEFAULT VALUES;' x $count);
	return;
}

# Wait until at least so many lie ahead, and the worker has stopped making more.
sub wait_for_files
{
	my ($node, $count) = @_;
	$node->wait_for("$count files are ready", sub { files_ahead($node) >= $count && !-e temporary_file($node) }, 0.2);
	return;
}

1;
