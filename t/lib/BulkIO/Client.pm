# A client that keeps committing, for the work that is done only beside clients.
package BulkIO::Client;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw(start_client stop_client let_worker_look);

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

# Before checking that the worker has done nothing.  A slow machine can only make such a check pass.
sub let_worker_look
{
	sleep 1.5;
	return;
}

1;
