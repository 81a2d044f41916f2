# WAL from which recovery cannot bring back every page must stop the server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Crash qw(run_cases change flush_wal cut_power recovers_ok);
use BulkIO::Stagger qw(open_window close_window);
use Test::More;

sub refused_ok
{
	my ($node, $message) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	ok(!$node->start(fail_ok => 1), "$node->{case}: the server does not start");
	ok($node->log_contains($message), "$node->{case}: and says why");
	return;
}

sub invert_wal_byte
{
	my ($node, $place) = @_;
	my $path = $node->data_dir . "/pg_wal/$place->{file_name}";

	open my $file, '+<:raw', $path or die "could not open $path: $!";
	seek $file, $place->{file_offset}, 0 or die "could not seek in $path: $!";
	read $file, my $byte, 1 or die "could not read $path: $!";
	seek $file, $place->{file_offset}, 0 or die "could not seek in $path: $!";
	print {$file} ~$byte;
	close $file;
	return;
}

run_cases(
	'WAL cut between markers' => sub {
		my ($node) = @_;
		my $start = flush_wal($node);

		change($node);
		open_window($node);
		change($node);
		close_window($node);

		# The third marker's transaction ID, which its checksum covers.
		my $place = $node->row(
			"SELECT place.* FROM pg_get_wal_records_info('$start', 'FFFFFFFF/0'), pg_walfile_name_offset(start_lsn + 4) place
			WHERE record_type = 'RAISE' ORDER BY start_lsn OFFSET 2");
		cut_power($node);
		invert_wal_byte($node, $place);
		refused_ok($node, qr/FATAL: .*has not reached all markers of the staggered checkpoint/);

		# The refusal has spoiled nothing.
		invert_wal_byte($node, $place);
		recovers_ok($node);
	},
	'marker of an unknown version' => sub {
		my ($node) = @_;
		my $probe = BulkIO::Cluster->library('probe');
		my $marker = unpack 'H*', pack 'LLQQ', 2, 0, 0, 1;

		$node->sql(
			"CREATE FUNCTION probe_log_record(int, bytea) RETURNS void AS '$probe' LANGUAGE C;
			SELECT probe_log_record(rm_id, '\\x$marker') FROM pg_get_wal_resource_managers() WHERE rm_name = 'Stagger'");
		cut_power($node);
		refused_ok($node, qr/FATAL: .*staggered checkpoint of unsupported format 2/);
	});

done_testing();
