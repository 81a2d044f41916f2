# "make installcheck" on somebody's own server: what it refuses, and what it leaves.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;

my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());

sub state_of
{
	my ($node) = @_;
	return $node->sql(
		'SELECT datname FROM pg_database ORDER BY 1; SELECT spcname FROM pg_tablespace ORDER BY 1;
		SELECT * FROM pg_authid ORDER BY 1; TABLE pg_auth_members; TABLE pg_db_role_setting;
		TABLE pg_parameter_acl; TABLE pg_file_settings');
}

# check NODE, STATUS, PATTERN, NAME, OPTION...
sub check
{
	my ($node, $status, $pattern, $name, @options) = @_;
	my $before = state_of($node);
	{
		local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
		command_checks_all([ 'make', '-s', 'installcheck', "EXTRA_REGRESS_OPTS=--outputdir='$scratch' @options" ],
			$status, $status ? ([], [$pattern]) : ([$pattern], []), $name);
	}
	is(state_of($node), $before, 'roles, settings, databases and tablespaces are as they were');
	return;
}

my $node = BulkIO::Cluster->launch('own',
	settings => { 'bulk_io.elevator' => 'fifo', 'bulk_io.engine' => 'single', 'bulk_io.write_behind' => 'off',
		'bulk_io.max_iops' => 5000, 'bulk_io.readahead' => 'adaptive' });
$node->sql('CREATE DATABASE contrib_regression; CREATE ROLE clerk LOGIN');
check($node, 0, qr/All \d+ tests passed/, 'they pass under settings of its own');

mkdir "$scratch/sql";
append_to_file("$scratch/sql/messy.sql",
	"CREATE ROLE regress_bulk_io_x; SET allow_in_place_tablespaces = on; CREATE TABLESPACE regress_bulk_io LOCATION '';\n");
mkdir "$scratch/expected";
append_to_file("$scratch/expected/messy.out", "something else\n");
check($node, 2, qr/Error [12]/, 'a failure is reported', "--expecteddir='$scratch'", 'messy');
like(slurp_file("$scratch/results/messy.out"), qr/\ACREATE ROLE.*\n\z/, 'after it had made a role and a tablespace');

{
	local $ENV{PGUSER} = 'clerk';
	command_fails_like([ 'env', 'PGHOST=' . $node->host, 'PGPORT=' . $node->port, qw(make -s installcheck) ],
		qr/need a superuser/, 'an ordinary role is refused');
}

$node->sql('CREATE ROLE regress_bulk_io_monitor');
check($node, 2, qr/are taken.*DROP ROLE regress_bulk_io_monitor;/s, "a role with a test's name is not touched");
$node->sql('DROP ROLE regress_bulk_io_monitor');

$node->reconfigure('bulk_io.cleaner' => 'on');
check($node, 2, qr/cannot change: bulk_io.cleaner$/m, 'a setting in the way is named');

$node->configure(shared_preload_libraries => '');
$node->restart;
check($node, 2, qr/Add bulk_io_elevator to .*shared_preload_libraries/, 'so is a missing preload');
$node->stop;
command_fails_like([ 'env', 'PGHOST=' . $node->host, 'PGPORT=' . $node->port, qw(make -s installcheck) ],
	qr/cannot connect; start the server/, 'and a server that is down');

done_testing();
