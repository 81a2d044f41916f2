# Gives a server stalls that it never had, by way of the file in which it saves them.
# The layout is format 1 of src/stats/latency.c, so every use tests that too.
package BulkIO::LatencyFile;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use List::Util qw(first);
use Time::HiRes qw(time);

our @EXPORT_OK = qw(restart_with_stalls);

use constant {
	MAGIC => 0x4C494B42,
	HEADER_BYTES => 920,
	POSTGRES_EPOCH => 946_684_800,
};

my @causes = ('unknown', 'checkpoint', 'kernel writeback', 'WAL file creation', 'autovacuum', 'statement', 'backup', 'synchronous standby');

sub _crc32c
{
	my ($bytes) = @_;
	my @table = 0 .. 255;
	my $crc = 0xFFFFFFFF;

	for my $entry (@table)
	{
		$entry = $entry >> 1 ^ ($entry & 1 ? 0x82F63B78 : 0) for 1 .. 8;
	}
	$crc = $table[ ($crc ^ $_) & 0xFF ] ^ $crc >> 8 for unpack 'C*', $bytes;
	return $crc ^ 0xFFFFFFFF;
}

sub _pack_stall
{
	my ($id, $given) = @_;
	my %stall = (
		finished_at => time,
		seconds => 2,
		longest_wait => 1000,
		enabled => 1,
		(map { $_ => 0 } qw(commits_delayed query_id pid tablespace database relfilenode relation)),
		(map { $_ => '' } qw(command exemption evidence)), %$given);
	my $cause = (first { $causes[$_] eq $stall{cause} } keys @causes) // croak "there is no cause \"$stall{cause}\"";
	my $end = int(($stall{finished_at} - POSTGRES_EPOCH) * 1e6);

	return pack 'q3 d q2 l2 L4 C Z31 Z96 Z200', $id, $end - $stall{seconds} * 1e6, $end, @stall{qw(longest_wait commits_delayed query_id)},
	  $cause, @stall{qw(pid tablespace database relfilenode relation enabled command exemption evidence)};
}

# Start the server anew with these stalls and no other record of latency.  Each is a hash
# with a cause, and any of the fields in _pack_stall(); finished_at is in Unix time.
sub restart_with_stalls
{
	my ($node, @stalls) = @_;
	my $path = $node->data_dir . '/pg_stat/bulk_io_elevator.latency';

	$node->stop;
	my $image = pack('a' . HEADER_BYTES, pack('L4 q2', MAGIC, 1, 0, 0, 1, @stalls + 1)) . join '', map { _pack_stall($_ + 1, $stalls[$_]) } keys @stalls;

	open my $file, '>:raw', $path or croak "could not create $path: $!";
	print {$file} $image, pack('L', _crc32c($image));
	close $file or croak "could not write $path: $!";
	$node->start;
	return;
}

1;
