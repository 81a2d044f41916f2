# Tests of an extension that is installed in a BulkIO::DebianRoot, whatever put it there.
package BulkIO::Installed;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Find qw(find);
use File::Spec;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT_OK = qw(backup_ok files_in main_job_ok monitoring_ok);

# At 4 MB a second, the table's 7 MB cannot be written without waiting.  The worker starts after the server.
my $MAIN_JOB = <<~'SHELL';
	sql 'CREATE EXTENSION IF NOT EXISTS bulk_io_elevator'
	for try in $(seq 300); do
		[ "$(sql "SELECT active FROM bulk_io_status() WHERE feature = 'worker'")" = t ] && break
		sleep 0.1
	done
	sql 'CREATE TABLE job AS SELECT generate_series(1, 200000)'
	psql -Xq -v ON_ERROR_STOP=1 -c "SET bulk_io.max_write_rate = '4MB'" -c CHECKPOINT
	sql "SELECT 'row', cause, buffers_written > 800, throttle_time > 0 FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1"
	sql "SELECT 'status', feature, state, active, detail FROM bulk_io_status()"
	SHELL

# Run shell code as postgres, with a new cluster in $PGDATA that is not yet started; returns the output.
sub _with_cluster
{
	my ($root, $bindir, $settings, $code) = @_;

	unlink $root->path('/job.sh');
	$root->add_file(
		'/job.sh', join "\n",
		"PATH=$bindir:\$PATH",
		<<~'SHELL', "cat >>\$PGDATA/postgresql.conf <<'END'", @$settings, 'END', $code);
		work=$(mktemp -d); cd $work
		export PGDATA=$work/data PGHOST=$work
		trap 'pg_ctl -s stop -m immediate || true; cat $work/log; rm -rf $work' EXIT
		sql() { psql -XAtq -v ON_ERROR_STOP=1 -c "$1"; }
		start() { pg_ctl -s -l $work/log start; }
		initdb --no-sync --auth trust >/dev/null
		printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$work'" >>$PGDATA/postgresql.conf
		SHELL
	return $root->offline('setpriv --reuid postgres --regid postgres --clear-groups env USER=postgres sh -e /job.sh');
}

sub _check_main_job
{
	my ($output, $label) = @_;

	like($output, qr/^row\|manual\|t\|t$/m, "$label: a paced CHECKPOINT gets its row");
	like($output, qr/^status\|worker\|\w+\|t\|/m, "$label: the worker runs");
	is_deeply([ $output =~ /^status\|(\w+\|problem\|.*)/mg ], [], "$label: the status shows no problem");
	return;
}

# The settings are lines for postgresql.conf, in place of the one that preloads the library.
# Options: settings, and first, shell code to run once the server is up.  Returns the output.
sub main_job_ok
{
	my ($root, $bindir, $label, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 2;
	my $output = _with_cluster($root, $bindir, $options{settings} // ["shared_preload_libraries = 'bulk_io_elevator'"],
		join("\n", 'start', $options{first} // (), $MAIN_JOB));

	_check_main_job($output, $label);
	return $output;
}

# A full and an incremental backup beside a client, then the loss of the data directory.
sub backup_ok
{
	my ($root, $bindir, $label) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 2;
	my @settings = ("shared_preload_libraries = 'bulk_io_elevator'", 'archive_mode = on', "archive_command = 'pgbackrest archive-push %p'");
	my $output = _with_cluster($root, $bindir, \@settings, <<~'SHELL' . $MAIN_JOB);
		export PGBACKREST_CONFIG=$work/pgbackrest.conf PGBACKREST_STANZA=main
		printf '%s\n' '[global]' repo1-path=$work/repo lock-path=$work/lock spool-path=$work/spool log-level-file=off \
			compress-type=lz4 start-fast=y '[main]' pg1-path=$PGDATA pg1-socket-path=$work >$PGBACKREST_CONFIG
		digest() { sql "SELECT '$1', count(*), md5(string_agg(a::text, '' ORDER BY aid)), (SELECT count(*) FROM pgbench_history) FROM pgbench_accounts a"; }
		start
		sql 'CREATE EXTENSION bulk_io_elevator'
		pgbench --initialize --quiet
		pgbackrest stanza-create
		pgbench --no-vacuum --rate 200 --time 3600 &
		client=$!
		pgbackrest backup --type full
		pgbackrest backup --type incr
		kill $client
		wait $client || true
		pgbench --no-vacuum --transactions 200
		sql "SELECT 'backups', count(*) >= 2 FROM bulk_io_checkpoints"
		digest before
		pgbackrest check
		pg_ctl -s stop -m immediate
		rm -r $PGDATA

		pgbackrest restore
		start
		for try in $(seq 1800); do
			[ "$(sql 'SELECT pg_is_in_recovery()')" = f ] && break
			sleep 0.1
		done
		digest after
		pg_amcheck --install-missing --heapallindexed postgres && echo indexes agree
		SHELL

	like($output, qr/^backups\|t$/m, "$label: the extension saw the backups' checkpoints");
	like($output, qr/^before\|(100000\|\w+\|\d{3,})$ .* ^after\|\1$/msx, "$label: the restored cluster has every row");
	like($output, qr/^indexes agree$/m, "$label: and sound indexes");
	_check_main_job($output, "$label, restored");
	return;
}

# The files under a folder, by their path from it.
sub files_in
{
	my ($folder) = @_;
	my %files;

	find({ no_chdir => 1, wanted => sub { $files{ File::Spec->abs2rel($_, $folder) } = slurp_file($_) if -f } }, $folder);
	return \%files;
}

sub monitoring_ok
{
	my ($folder, $label) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $expected = files_in('examples');

	# Source code is not for monitoring.
	delete @$expected{ grep { !m{^([^/]+)/} || -e "examples/$1/Makefile" } keys %$expected };
	ok(-s "$folder/prometheus/alerts.yml", "$label: has the alerts");
	is_deeply(files_in($folder), $expected, "$label: and every other file for monitoring");
	return;
}

1;
