# The system calls that a server really makes.
package BulkIO::Strace;

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;

# Restart the node as a child of strace: attaching needs rights that most
# accounts lack.
sub start
{
	my ($class, $node, @calls) = @_;
	my $self = bless { node => $node, file => $node->basedir . '/strace' },
	  $class;

	$node->stop;
	unlink $self->{file};
	$node->start(
		under => [
			qw(strace --follow-forks --seccomp-bpf --decode-fds=path -s 0 -qq),
			'--signal=none', '--trace=' . join(',', @calls),
			'-o' => $self->{file}
		]);
	return $self;
}

# The calls on relation files while the code runs, as hashes of pid, call,
# path and the remaining arguments.
sub calls_during
{
	my ($self, $code) = @_;
	my $start = -s $self->{file};
	my $data = $self->{node}->data_dir;
	my @calls;

	$code->();
	for (split /\n/, slurp_file($self->{file}, $start))
	{
		my ($pid, $call, $path, $rest) =
		  m{^(\d+) +(\w+)\((?:\d+<\Q$data\E/|(?:AT_FDCWD<[^>]*>, )?")((?:base|global|pg_tblspc)/[^>"]*\d[^>"]*)[>"](.*?)(?:\) += | <unfinished)}
		  or next;
		next if $path !~ m{/\d+(_[a-z]+)?(\.\d+)?$};
		push @calls,
		  {
			pid => $pid,
			call => $call,
			path => $path,
			arguments => [ grep { length } split /, /, $rest ]
		  };
	}
	return @calls;
}

# All the calls of one process so far.
sub count_of
{
	my ($self, $pid) = @_;
	return scalar(() = slurp_file($self->{file}) =~ /^$pid +\w+\(/mg);
}

sub stop
{
	my ($self) = @_;
	$self->{node}->stop;
	return;
}

1;
