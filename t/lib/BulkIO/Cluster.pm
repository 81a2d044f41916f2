# The one way in which a test makes, starts and stops a server, and what most
# tests do with one.  The other modules are functions that take such a node.
package BulkIO::Cluster;

use strict;
use warnings FATAL => 'all';
use parent 'PostgreSQL::Test::Cluster';

use Carp qw(croak);
use Digest::MD5 qw(md5_hex);
use Errno ();
use Fcntl qw(LOCK_EX);
use IPC::Run ();
use JSON::PP qw(decode_json);
use List::Util qw(max min sum0);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file system_or_bail);
use Test::More ();
use Time::HiRes qw(sleep time);

use constant ELEVATORS => qw(fifo sorted tablespace_rr partitioned);
use constant ENGINES => qw(single vectored libaio);

# In seconds.  This only ends a test that would hang: nothing should come near it.
use constant TIMEOUT => $PostgreSQL::Test::Utils::timeout_default;

$ENV{PGCTLTIMEOUT} //= TIMEOUT;    ## no critic (RequireLocalizedPunctuationVars)

# The filters that make this machine look like other hosts.
use constant HOSTS => {
	'this kernel' => '',
	'no cachestat' => 'ENOSYS only cachestat',
	'no probes' => 'ENOSYS only cachestat preadv2',
};

# The options that say how a node runs, wherever its data comes from:
#   stock     on the unpatched server
#   stagger   on the server with core-stagger.patch
#   prefix    on the server that is installed there
#   shim      with t/faults/shim.c preloaded, for disturb()
#   data_dir  with its data in this folder
#
# At each start, $self->{shims} may name further libraries to preload with the
# shim, and $self->{filter} a filter of system calls; see t/faults/confine.c.
sub _create
{
	my ($class, $name, %options) = @_;
	my $prefix = $options{prefix} // ($options{stagger} ? $ENV{BULK_IO_STAGGER} : $options{stock} ? $ENV{BULK_IO_STOCK} : undef);
	my $self = $class->new($name, install_path => $prefix);

	$self->{data_dir} = $options{data_dir};
	$self->{rules} = PostgreSQL::Test::Utils::tempdir if $options{shim};
	return $self;
}

sub data_dir
{
	my ($self) = @_;
	return $self->{data_dir} // $self->SUPER::data_dir;
}

# The path of something that all the tests of a run can share.  The first to ask
# makes it, by calling the code with a path.
sub _made_once
{
	my ($name, $make) = @_;
	our $folder //= $ENV{BULK_IO_SHARED} // PostgreSQL::Test::Utils::tempdir;
	my $path = "$folder/$name";

	open my $lock, '>', "$path.lock" or croak "could not create $path.lock: $!";
	flock $lock, LOCK_EX or croak "could not lock $path.lock: $!";
	unless (-e $path)
	{
		$make->("$path.$$");
		rename "$path.$$", $path or croak "could not create $path: $!";
	}
	close $lock;
	return $path;
}

# Like init(), but initdb runs only once for each version and list of arguments.
sub _init_from_template
{
	my ($self, %params) = @_;
	my @arguments = (@{ delete $params{extra} // [] }, delete $params{no_data_checksums} ? '--no-data-checksums' : ());

	local $ENV{INITDB_TEMPLATE} = _made_once(
		'cluster-' . md5_hex($self->major, @arguments),
		sub {
			local %ENV = $self->_get_env;
			system_or_bail(qw(initdb --no-sync --auth trust --pgdata), $_[0], @arguments);
		});
	$self->init(%params);

	# init() is written for PostgreSQL 18.
	$self->adjust_conf('postgresql.conf', 'autovacuum_worker_slots', undef) if $self->major < 18;
	return;
}

# Initialize and start a cluster.  Options: those above, and
#   settings  a hash for configure()
#   init      arguments for init()
sub launch
{
	my ($class, $name, %options) = @_;
	my $self = $class->_create($name, %options);
	my $syncs = ($options{settings}{fsync} // '') eq 'on';

	$self->_init_from_template(@{ $options{init} // [] });

	# Nothing but the test dirties or cleans a page.  A given server may be of an older release.
	$self->configure(
		shared_preload_libraries => 'bulk_io_elevator',
		$ENV{BULK_IO_LIBRARY_FOLDER} ? (dynamic_library_path => "$ENV{BULK_IO_LIBRARY_FOLDER}:\$libdir") : (),
		autovacuum => 'off',
		bgwriter_lru_maxpages => 0,
		$syncs && !$options{prefix} ? ('bulk_io.writeback' => 'off', 'bulk_io.preallocate_wal' => 'off') : (),
		checkpoint_timeout => '1h',
		max_wal_size => '10GB',
		shared_buffers => '128MB',
		%{ $options{settings} // {} });
	$self->start;
	$self->sql('CREATE EXTENSION bulk_io_elevator');
	return $self;
}

# A cluster, not yet started, from one of this cluster's backups.  Options: those
# above, settings, and the arguments of init_from_backup().
sub restore
{
	my ($self, $name, $backup, %options) = @_;
	my $node = __PACKAGE__->_create($name, %options);

	$node->init_from_backup($self, $backup, %options);
	$node->configure(%{ $options{settings} // {} });
	return $node;
}

# Start a streaming standby from a new backup.  Options as for restore().
sub launch_standby
{
	my ($self, $name, %options) = @_;

	$self->backup($name);
	my $standby = $self->restore($name, $name, %options, has_streaming => 1);
	$standby->start;
	return $standby;
}

# The variables that give the server its shims and its filter.
sub _preloading
{
	my ($self) = @_;
	my @names = ($self->{rules} ? ('shim', @{ $self->{shims} // [] }) : (), $self->{filter} ? 'confine' : ());

	return unless @names;
	return (
		LD_PRELOAD => join(' ', $ENV{LD_PRELOAD} // (), map { $self->library($_) } @names),
		$self->{rules} ? (BULK_IO_FAULTS => $self->{rules}) : (),
		$self->{filter} ? (BULK_IO_FILTER => $self->{filter}) : ());
}

# Takes one more option than core's: under, a command that is to run the server as its child.
sub start
{
	my ($self, %params) = @_;
	local %ENV = (%ENV, $self->_preloading);
	return $self->SUPER::start(%params) unless $params{under};

	my $offset = -s $self->logfile;
	$self->{parent} = IPC::Run::start([ @{ $params{under} }, $self->installed_command('postgres'), '-D' => $self->data_dir ],
		'>>', $self->logfile, '2>&1');
	$self->wait_for_log(qr/ready to accept (read-only )?connections/, $offset);
	$self->_update_pid(1);
	return 1;
}

sub stop
{
	my ($self, @options) = @_;
	my $has_stopped = $self->SUPER::stop(@options);

	delete($self->{parent})->finish if $has_stopped && $self->{parent};
	return $has_stopped;
}

# Core's would bypass start().
sub restart
{
	my ($self, %params) = @_;
	$self->stop;
	return $self->start(%params);
}

sub restart_with
{
	my ($self, %settings) = @_;
	$self->stop;
	$self->configure(%settings);
	$self->start;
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

# Wait for the server to go down by itself.
sub wait_for_exit
{
	my ($self) = @_;
	$self->wait_for('the server stops', sub { !-e $self->data_dir . '/postmaster.pid' });
	$self->_update_pid(0);
	return;
}

# Likewise, and start it again without its faults.
sub recover
{
	my ($self) = @_;
	$self->wait_for_exit;
	$self->heal;
	$self->start;
	return;
}

# Stop, and test that the server has never complained of its own state.
sub stop_ok
{
	my ($self) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$self->heal;
	$self->stop;
	return Test::More::is_deeply([ grep { /TRAP:|resource was not closed|refcount leak/ } split /\n/, $self->log_content ],
		[], 'no failed assertion or leaked resource');
}

# Disturb a kind of call with one of the shim's actions or an errno's name.
# Options: ms, skip, count, file ($self->{file} by default) and process, a part of its title.
sub disturb
{
	my ($self, $kind, $fault, %options) = @_;
	my $rule = ($self->{rules} // croak 'this node has no shim') . "/$kind";
	my @words = (
		$fault =~ /^E/ ? ('fail', Errno->can($fault)->()) : ($fault, $options{ms} // 0),
		$options{skip} // 0,
		$options{count} // 1_000_000,
		'*/' . ($options{file} // $self->{file}),
		'*' . ($options{process} // '') . '*');

	unlink $rule, "$rule.calls";
	append_to_file("$rule.new", "@words\n");
	rename "$rule.new", $rule or croak "could not rename $rule.new: $!";
	return;
}

# The titles of the processes whose calls have matched the rule, one for each.
sub calls
{
	my ($self, $kind) = @_;
	my $file = "$self->{rules}/$kind.calls";
	my @titles = -e $file ? split(/\n/, slurp_file($file)) : ();
	return @titles;
}

# How many milliseconds these processes ask to sleep while the code runs.  A loaded
# machine lengthens the sleeps that they get, but not those that they ask for.
sub sleep_asked_by
{
	my ($self, $process, $code) = @_;

	$self->disturb(sleep => 'watch', file => '*', process => $process);
	$code->();
	unlink "$self->{rules}/sleep";
	return sum0 map { /(\d+)/ } $self->calls('sleep');
}

sub heal
{
	my ($self) = @_;
	unlink grep { !/\.calls$/ } glob "$self->{rules}/*" if $self->{rules};
	return;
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
	my ($headers) = run_command([ $pg_config, '--includedir-server' ]);

	return _made_once(
		"$name-" . md5_hex($headers) . '.so',
		sub {
			system_or_bail(qw(cc -shared -fPIC -Wall -Werror -D_GNU_SOURCE),
				"-I$headers", '-o', $_[0], "t/faults/$name.c", $name eq 'confine' ? '-lseccomp' : ());
		});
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

# The pid of the worker, once it is there.
sub worker_pid
{
	my ($self) = @_;
	$self->wait_until("active FROM bulk_io_status() WHERE feature = 'worker'");
	return $self->sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'bulk_io worker'");
}

# Send the worker SIGSTOP, and return its pid.  It is stopped in a sleep, as anywhere
# else it might hold a buffer or a lock, for which the test would then wait for ever.
sub freeze_worker
{
	my ($self) = @_;
	my $pid = $self->worker_pid;
	my $session = $self->background_psql('postgres');
	my $is_in_state = sub { slurp_file("/proc/$pid/stat") =~ /\) $_[0] / };
	my $is_asleep = "SELECT wait_event_type IN ('Extension', 'Timeout') FROM pg_stat_activity WHERE pid = $pid";

	$self->wait_for(
		'the worker is stopped in a sleep',
		sub {
			# Before 17, the wait event alone does not tell a sleep from a wait for the disk.
			return 0 unless $is_in_state->('S');
			kill 'STOP', $pid;
			$self->wait_for('the worker stops', sub { $is_in_state->('[Tt]') });
			return 1 if $session->query_safe($is_asleep) eq 't';
			kill 'CONT', $pid;
			return 0;
		});
	$session->quit;
	return $pid;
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

# Wait for the code to return true, with pauses that may grow to so many seconds.
sub wait_for
{
	my ($self, $what, $test, $longest_pause) = @_;
	my $start = time;

	until ($test->())
	{
		croak "timed out waiting until $what" if time - $start > TIMEOUT;
		sleep min(0.01 + (time - $start) / 10, $longest_pause // 0.02);
	}
	return;
}

# Wait for a condition in SQL.  Each try costs a process or two, which other tests pay for.
sub wait_until
{
	my ($self, $condition) = @_;
	$self->wait_for($condition, sub { $self->sql("SELECT $condition") eq 't' }, 0.2);
	return;
}

# Test that a condition in SQL comes true.
sub wait_ok
{
	my ($self, $condition, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return Test::More::ok(eval { $self->wait_until($condition); 1 }, $name) || die $@;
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

	$session->{timeout}->start;
	return $session->{stderr} if eval { $session->quit; 1 };

	# psql is gone already if its backend was terminated.
	my $is_stuck = $@ =~ /timeout/;
	$session->{run}->kill_kill;
	croak 'timed out waiting for a session' if $is_stuck;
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
	my $pages = slurp_file($self->data_dir . "/$file");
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
