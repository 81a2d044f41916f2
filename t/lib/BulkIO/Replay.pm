# For tests that replay a staggered primary's WAL on other servers.
package BulkIO::Replay;

use strict;
use warnings FATAL => 'all';

use BulkIO::Stagger qw(launch_staggering open_window close_window);
use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(launch_primary change_in_window restartpoint write_out contents started_from_ok);

use constant PAGES => 300;

# An edit for server_variant() that spreads even a small index over all slots.
use constant TINY_CHUNKS =>
  ('src/backend/access/transam/xlogstagger.c', 'STAGGER_CHUNK_BLOCKS 128', 'STAGGER_CHUNK_BLOCKS 1');

# A primary that keeps its WAL, with a paged table "t".  Options as for launch().
sub launch_primary
{
	my ($name, %options) = @_;
	my $primary = launch_staggering(
		$name,
		init => [ allows_streaming => 1, @{ $options{init} // [] } ],
		settings => {
			wal_keep_size => '1GB',
			shared_buffers => '32MB',
			'bulk_io.partitions' => 4,
			%{ $options{settings} // {} }
		});

	$primary->sql('CREATE EXTENSION pg_walinspect; CREATE EXTENSION pg_buffercache');
	$primary->create_paged_table('t', PAGES);
	return $primary;
}

# Run a staggered checkpoint, in whose window every page of t changes without
# an image, after the code if there is any.  Returns the redo point.
sub change_in_window
{
	my ($primary, $code) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$primary->dirty('t');
	open_window($primary);
	$code->() if $code;
	$primary->dirty('t');
	close_window($primary);

	my $checkpoint = $primary->row('SELECT * FROM pg_control_checkpoint()');
	is( $primary->sql(
			"SELECT count(DISTINCT relblocknumber), sum(block_fpi_length)
			FROM pg_get_wal_block_info('$checkpoint->{redo_lsn}', '$checkpoint->{checkpoint_lsn}', false)
			WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0"),
		PAGES . '|0',
		'the window has records for every page, and no images');
	return $checkpoint->{redo_lsn};
}

# Give the standby a restartpoint at the primary's last checkpoint.
sub restartpoint
{
	my ($primary, $standby) = @_;
	$primary->wait_for_replay_catchup($standby);
	$standby->sql('CHECKPOINT');
	return;
}

# Write t's dirty pages without a sync, with or without the extension.
sub write_out
{
	my ($node) = @_;
	$node->sql("SELECT pg_buffercache_evict_relation('t')");
	return;
}

# A digest of paged tables, t by default, or the error that reading them raises.
sub contents
{
	my ($node, @tables) = @_;
	my (undef, $stdout, $stderr) = $node->psql('postgres',
		join ';', map { "SELECT count(*), sum(n), md5(string_agg(r::text, '' ORDER BY id)) FROM $_ r" } @tables ? @tables : 't');
	return $stdout . $stderr;
}

# Test that the node's latest recovery skipped from this redo point.
sub started_from_ok
{
	my ($node, $redo, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $latest = (split /starting PostgreSQL/, $node->log_content)[-1];

	return like(
		$latest,
		qr/recovery starts from a staggered checkpoint.*redo starts at \Q$redo\E$/ms,
		"$name: recovery starts from the staggered checkpoint");
}

1;
