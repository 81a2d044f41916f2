# A test cluster that has the extension, and what most tests do with one.
package BulkIO::Cluster;

use strict;
use warnings FATAL => 'all';
use parent 'PostgreSQL::Test::Cluster';

use Carp qw(croak);
use Digest::MD5 qw(md5_hex);
use JSON::PP qw(decode_json);
use List::Util qw(max);
use PostgreSQL::Test::Utils ();
use Time::HiRes qw(sleep time);

use constant ELEVATORS => qw(fifo sorted tablespace_rr partitioned);
use constant ENGINES => qw(single vectored libaio);

# The filters that make this machine look like other hosts.
use constant HOSTS => {
	'this kernel' => '',
	'no cachestat' => 'ENOSYS only cachestat',
	'no probes' => 'ENOSYS only cachestat preadv2',
};

sub _create
{
	my ($class, $name, %options) = @_;
	return $class->new(
		$name,
		$options{stock} ? (install_path => $ENV{BULK_IO_STOCK}) : (),
		$options{stagger} ? (install_path => $ENV{BULK_IO_STAGGER}) : ());
}

# Initialize and start a cluster.  Options:
#   settings   a hash for configure()
#   init       arguments for init()
#   stock      run on the unpatched server
sub launch
{
	my ($class, $name, %options) = @_;
	my $self = $class->_create($name, %options);

	# The template, and one of the settings that init() makes, are for PostgreSQL 18.
	local %ENV = %ENV;
	delete $ENV{INITDB_TEMPLATE} if $self->major < 18;
	$self->init(@{ $options{init} // [] });
	$self->adjust_conf('postgresql.conf', 'autovacuum_worker_slots', undef) if $self->major < 18;

	# Nothing but the test dirties or cleans a buffer.
	$self->configure(
		shared_preload_libraries => 'bulk_io_elevator',
		$ENV{BULK_IO_LIBRARY_FOLDER} ? (dynamic_library_path => "$ENV{BULK_IO_LIBRARY_FOLDER}:\$libdir") : (),
		autovacuum => 'off',
		bgwriter_lru_maxpages => 0,
		checkpoint_timeout => '1h',
		max_wal_size => '10GB',
		shared_buffers => '128MB',
		%{ $options{settings} // {} });
	$self->start;
	$self->sql('CREATE EXTENSION bulk_io_elevator');
	return $self;
}

# Start a streaming standby from a new backup of this cluster.  Options:
# settings, stock and stagger, as for launch(); and class, for a subclass.
sub launch_standby
{
	my ($self, $name, %options) = @_;
	my $standby = ($options{class} // __PACKAGE__)->_create($name, %options);

	$self->backup($name);
	$standby->init_from_backup($self, $name, has_streaming => 1);
	$standby->configure(%{ $options{settings} // {} });
	$standby->start;
	return $standby;
}

# The variables that put a process under $self->{filter}; see t/faults/confine.c.
sub confinement
{
	my ($self) = @_;
	return unless $self->{filter};
	return (BULK_IO_FILTER => $self->{filter}, LD_PRELOAD => join ' ', $ENV{LD_PRELOAD} // (), $self->library('confine'));
}

sub start
{
	my ($self, @options) = @_;
	local %ENV = (%ENV, $self->confinement);
	return $self->SUPER::start(@options);
}

# Restart on one of the HOSTS, with any further settings.
sub move_to
{
	my ($self, $host, %settings) = @_;
	$self->{filter} = HOSTS->{$host} // croak "there is no host \"$host\"";
	$self->restart_with(%settings);
	return;
}

sub major
{
	my ($self) = @_;
	return $self->pg_version->major;
}

# Compile t/faults/NAME.c, once; returns the path.  It is for this cluster's
# server or, called on the class, for the default one.
sub library
{
	my ($self, $name) = @_;
	my $pg_config = ref $self ? $self->installed_command('pg_config') : 'pg_config';
	my ($headers) = PostgreSQL::Test::Utils::run_command([ $pg_config, '--includedir-server' ]);
	our $folder //= PostgreSQL::Test::Utils::tempdir;
	my $library = "$folder/$name-" . md5_hex($headers) . '.so';

	PostgreSQL::Test::Utils::system_or_bail(qw(cc -shared -fPIC -Wall -Werror -D_GNU_SOURCE),
		"-I$headers", '-o', $library, "t/faults/$name.c", $name eq 'confine' ? '-lseccomp' : ())
	  unless -e $library;
	return $library;
}

# Give the database time_out(), which starts a timed checkpoint.
sub create_timer
{
	my ($self) = @_;
	my $library = $self->library('timer');
	$self->sql("CREATE FUNCTION time_out() RETURNS void AS '$library' LANGUAGE C");
	return;
}

# The row of the first checkpoint to end after these commands have begun.
sub checkpoint_after
{
	my ($self, $sql) = @_;
	my $before = $self->sql('SELECT coalesce(max(id), 0) FROM bulk_io_checkpoints');

	$self->sql($sql);
	$self->wait_until("max(id) > $before FROM bulk_io_checkpoints");
	return $self->row("SELECT * FROM bulk_io_checkpoints WHERE id = $before + 1");
}

sub timed_checkpoint
{
	my ($self) = @_;
	return $self->checkpoint_after('SELECT time_out()');
}

# The pid of an unpatched server's worker, once it is there.
sub worker_pid
{
	my ($self) = @_;
	$self->wait_until("detail !~ 'not running' FROM bulk_io_status() WHERE feature = 'checkpoints'");
	return $self->sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'bulk_io checkpoint writer'");
}

# Settings under which this engine really runs, given a restart.
sub engine_settings
{
	my ($class, $engine) = @_;
	return (
		'bulk_io.engine' => $engine,
		debug_io_direct => $engine eq 'libaio' ? 'data' : '');
}

# Append to postgresql.conf; the caller reloads or restarts.
sub configure
{
	my ($self, %settings) = @_;
	$self->append_conf('postgresql.conf', "$_ = '$settings{$_}'")
	  for sort keys %settings;
	return;
}

# Change settings, and return once the postmaster has passed them on.
sub reconfigure
{
	my ($self, %settings) = @_;
	my $before = $self->sql('SELECT pg_conf_load_time()');

	$self->configure(%settings);
	$self->reload;
	$self->wait_until("pg_conf_load_time() > '$before'");
	return;
}

# Not restart(), which would bypass a subclass's start().
sub restart_with
{
	my ($self, %settings) = @_;
	$self->stop;
	$self->configure(%settings);
	$self->start;
	return;
}

# The feature's row of bulk_io_status(), as 'active|detail'.
sub status
{
	my ($self, $feature) = @_;
	return $self->sql("SELECT active, detail FROM bulk_io_status() WHERE feature = '$feature'");
}

sub use_engine
{
	my ($self, $engine) = @_;
	$self->restart_with($self->engine_settings($engine));
	return;
}

# Stop with no checkpoint, and recover.
sub crash
{
	my ($self) = @_;
	$self->stop('immediate');
	$self->start;
	return;
}

sub sql
{
	my ($self, $sql, $database) = @_;
	return $self->safe_psql($database // 'postgres', $sql);
}

# The errors, warnings and notices that the commands raise.
sub messages
{
	my ($self, $sql) = @_;
	my (undef, undef, $stderr) = $self->psql('postgres', $sql);
	return $stderr;
}

# A query's rows, as hashes.
sub rows
{
	my ($self, $query) = @_;
	my $json =
	  $self->sql("SELECT coalesce(json_agg(q), '[]') FROM ($query) q");
	return @{ decode_json($json) };
}

sub row
{
	my ($self, $query) = @_;
	return ($self->rows($query))[0];
}

sub last_checkpoint
{
	my ($self) = @_;
	return $self->row(
		'SELECT * FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1');
}

sub last_flush
{
	my ($self) = @_;
	return $self->row(
		'SELECT * FROM bulk_io_flushes ORDER BY id DESC LIMIT 1');
}

# CHECKPOINT under these bulk_io.* settings; returns its row.
sub checkpoint
{
	my ($self, %settings) = @_;
	my @sets = map { "SET bulk_io.$_ = '$settings{$_}';" } keys %settings;

	$self->sql("@sets CHECKPOINT");
	return $self->last_checkpoint;
}

# Wait for the code to return true.
sub wait_for
{
	my ($self, $what, $test) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($test->())
	{
		croak "timed out waiting until $what" if time > $deadline;
		sleep 0.02;
	}
	return;
}

# Wait for a condition in SQL.
sub wait_until
{
	my ($self, $condition) = @_;
	$self->wait_for($condition, sub { $self->sql("SELECT $condition") eq 't' });
	return;
}

# Start commands in a new session, and return it without waiting for them.
# Its pid is in {pid}.
sub begin
{
	my ($self, $sql) = @_;
	my $session = $self->background_psql('postgres', on_error_stop => 0);

	$session->{pid} = $session->query_safe('SELECT pg_backend_pid()');
	$session->query_until(qr/begun/, "\\echo begun\n$sql;\n");
	return $session;
}

# Wait for begin()'s commands; returns their messages.
sub finish
{
	my ($self, $session) = @_;

	# psql is gone already if its backend was terminated.
	eval { $session->quit; 1 } or $session->{run}->kill_kill;
	return $session->{stderr};
}

sub create_tablespace
{
	my ($self, $name) = @_;
	$self->sql(
		"SET allow_in_place_tablespaces = on; CREATE TABLESPACE $name LOCATION ''"
	);
	return;
}

# A table (id, n, pad) of one row to a page, whose updates stay on their page.
# Options: tablespace, database, unlogged.
sub create_paged_table
{
	my ($self, $name, $pages, %options) = @_;
	my $kind = $options{unlogged} ? 'UNLOGGED' : '';
	my $tablespace = $options{tablespace} // 'pg_default';

	$self->sql(
		qq{CREATE $kind TABLE $name (id int, n int, pad text)
			WITH (fillfactor = 10) TABLESPACE $tablespace;
		INSERT INTO $name SELECT g, 0, repeat('x', 500) FROM generate_series(0, $pages - 1) g},
		$options{database});
	return;
}

# Dirty pages of such a table, all by default, by adding 1 to n.
sub dirty
{
	my ($self, $name, $condition) = @_;
	$self->sql("UPDATE $name SET n = n + 1 WHERE " . ($condition // 'true'));
	return;
}

# The highest LSN in a file of the data directory, as a number.
sub newest_lsn_on_disk
{
	my ($self, $file) = @_;
	my $pages = PostgreSQL::Test::Utils::slurp_file($self->data_dir . "/$file");
	return max map {
		my ($high, $low) = unpack('LL', $_);
		$high << 32 | $low
	} unpack('(a8192)*', $pages);
}

sub checkpointer_pid
{
	my ($self) = @_;
	return $self->sql(
		"SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
	);
}

# Make any process that reaches the injection point 'wait' or 'error'.
sub attach
{
	my ($self, $point, $action) = @_;
	$self->sql(
		"CREATE EXTENSION IF NOT EXISTS injection_points;
		SELECT injection_points_attach('$point', '$action')");
	return;
}

sub detach
{
	my ($self, $point) = @_;
	$self->sql("SELECT injection_points_detach('$point')");
	return;
}

sub wait_at
{
	my ($self, $event) = @_;
	$self->wait_until(
		"EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = '$event')");
	return;
}

# Detach a 'wait' point, and wake the process that waits there.
sub release
{
	my ($self, $point) = @_;
	$self->sql(
		"SELECT injection_points_detach('$point'), injection_points_wakeup('$point')"
	);
	return;
}

1;
