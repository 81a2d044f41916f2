# A server under a filter that allows only the system calls of stock PostgreSQL.
package BulkIO::Confinement;

use strict;
use warnings FATAL => 'all';

use BulkIO::Client qw(start_client stop_client features_at_work);
use BulkIO::Cluster;
use Test::More;

use constant PAGES => 300;

# What pg_ctl, its shell, the C library and the server need for these tests.
use constant STOCK_CALLS => qw(
  accept accept4 access arch_prctl bind brk chdir chmod clock_gettime clock_nanosleep clone clone3 close connect dup dup2 dup3
  epoll_create1 epoll_ctl epoll_pwait epoll_wait execve exit exit_group faccessat faccessat2 fadvise64 fallocate fchmod fchmodat
  fcntl fdatasync fstat fstatfs fsync ftruncate futex getcwd getdents64 getegid geteuid getgid getpid getppid getrandom getrusage
  getsockname getsockopt gettid gettimeofday getuid ioctl kill link linkat listen lseek lstat madvise mkdir mkdirat mmap mprotect
  mremap munmap nanosleep newfstatat open openat pipe pipe2 poll ppoll prctl pread64 preadv prlimit64 pselect6 pwrite64 pwritev
  read readlink readlinkat recvfrom rename renameat restart_syscall rmdir rseq rt_sigaction rt_sigprocmask rt_sigreturn select
  sendto set_robust_list set_tid_address setitimer setsid setsockopt shmat shmctl shmdt shmget signalfd4 socket stat statfs
  sync_file_range sysinfo time truncate umask uname unlink unlinkat vfork wait4 write);

# These would kill the sanitizers, which make calls of their own.
sub _skip_if_sanitized
{
	my ($node) = @_;
	plan skip_all => 'the sanitizers make system calls that stock does not' if $node->config_data('--cflags') =~ /-fsanitize/;
	return;
}

# Writes by every way that the server has, and then a crash.
sub _exercise
{
	my ($node, $name) = @_;
	my $offset = -s $node->logfile;
	my $before = $node->sql('SELECT sum(n) FROM t');

	$node->dirty('t');
	$node->sql("SET bulk_io.max_write_rate = '1GB'; CHECKPOINT");
	$node->dirty('t');
	$node->sql('SELECT time_out()');
	$node->dirty('t');
	$node->sql('CHECKPOINT');
	$node->dirty('t');
	$node->crash;
	is($node->sql('SELECT sum(n) FROM t'), $before + 4 * PAGES, "$name: it checkpoints and recovers");
	unlike(substr($node->log_content, $offset), qr/terminated by signal|PANIC|ERROR|FATAL(?!: +the database system)/,
		"$name: without a complaint");
	return;
}

sub _exercise_extension
{
	my ($node, $name) = @_;

	ok(eval { _exercise($node, $name); 1 }, "$name: the server stays up") or die $@;
	$node->wait_until('bool_and(estimated_time IS NOT NULL) FROM bulk_io_deadlines');
	$node->dirty('t');
	is($node->messages("SET bulk_io.max_iops = 100000; SELECT bulk_io_flush(); TABLE bulk_io_backlog; SELECT bulk_io_advice()"),
		'', "$name: the functions work");
	unlike($node->log_content, qr/terminated by signal/, "$name: no worker has died");
	return;
}

sub _exercise_beside_clients
{
	my ($node, $name) = @_;
	my $client = start_client($node);

	$node->sql('SELECT pg_switch_wal()');
	$node->wait_for('both have worked', sub { $node->dirty('t'); features_at_work($node) == 2 }, 0.2);
	stop_client($node, $client);
	unlike($node->log_content, qr/terminated by signal/, "$name: it writes back early, and makes WAL files");
	return;
}

# The options are those of launch().
sub run
{
	my (%options) = @_;
	my $node = BulkIO::Cluster->launch(
		'main', %options,
		settings => {
			fsync => 'on',
			log_statement => 'none',
			shared_buffers => '2MB',
			wal_level => 'replica',
			recovery_init_sync_method => 'syncfs',
			'bulk_io.cleaner' => 'on',
			'bulk_io.writeback' => 'on',
			'bulk_io.preallocate_wal' => 'on',
			'bulk_io.max_shutdown_time' => '10s',
			'bulk_io.max_recovery_time' => '20s',
		});
	my $allowed = join ' ', STOCK_CALLS, 'syncfs';
	my $can_be_direct = $node->major >= 18;

	_skip_if_sanitized($node);
	$node->create_timer;
	$node->create_paged_table('t', PAGES);

	$node->{filter} = "kill except $allowed";
	$node->restart_with(shared_preload_libraries => '');
	_exercise($node, 'stock');

	for my $verdict (qw(kill ENOSYS EPERM))
	{
		my $says = $verdict eq 'kill' ? 'filter forbids' : 'host refuses';

		$node->{filter} = "$verdict except $allowed";
		$node->stop;
		$node->configure(shared_preload_libraries => 'bulk_io_elevator');
		ok($node->start(fail_ok => 1), "$verdict: the server stays up as it starts") or die 'there is no server';
		_exercise_extension($node, $verdict);
		_exercise_beside_clients($node, $verdict) if $verdict eq 'kill';
		like($node->status('page_cache'), qr/^f\|.*$says cachestat.*$says preadv2.*guess/, "$verdict: the status has the cause and the cost");
		like($node->status('overlapped_sync'), qr/^f\|.*$says io_setup.*one at a time/, "$verdict: of libaio too") unless $options{stock};
	}

	# A filter can as well lack one call of several that belong together.
	for my $call (qw(fstatfs statfs sync_file_range), $can_be_direct ? qw(io_submit io_getevents io_destroy) : ())
	{
		my $feature = { fstatfs => 'page_cache', statfs => 'preallocate_wal', sync_file_range => 'yield' }->{$call} // 'libaio';

		# Some builds' libraries make these two calls as they load.
		$node->{filter} = ($call =~ /statfs/ ? 'EPERM' : 'kill') . " only cachestat $call";
		$node->restart_with(
			$call eq 'sync_file_range' ? (checkpoint_flush_after => 0, bgwriter_flush_after => 0) : (),
			$call =~ /^io_/ ? $node->engine_settings('libaio') : ());
		_exercise_extension($node, $call);
		like($node->status($feature), qr/^f\|.*(forbids|refuses) $call/, "$call: the status names it");
	}
	return;
}

1;
