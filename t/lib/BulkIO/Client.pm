# A client that keeps committing, for the work that is done only beside clients.
package BulkIO::Client;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw(start_client stop_client features_at_work let_worker_look);

# Returns its session.  It commits about 30 times a second, and changes no page.
sub start_client
{
	my ($node) = @_;
	return $node->begin(
		q{DO $$ BEGIN LOOP
			PERFORM pg_logical_emit_message(true, '', ''), pg_sleep(0.03);
			COMMIT;
		END LOOP; END $$});
}

sub stop_client
{
	my ($node, $client) = @_;

	$node->sql("SELECT pg_cancel_backend($client->{pid})");
	$node->finish($client);
	return;
}

# Those of bulk_io_status() that have done some such work since the server started.
sub features_at_work
{
	my ($node) = @_;
	my @features = split /\n/, $node->sql(q{SELECT feature FROM bulk_io_status() WHERE detail ~ ' [1-9]\d*( MB)? so far'});
	return @features;
}

# Before checking that the worker has done nothing.  A slow machine can only make such a check pass.
sub let_worker_look
{
	sleep 1.5;
	return;
}

1;
