# A cluster of any version whose system calls can be made to fail; see t/faults/shim.c.
package BulkIO::ShimCluster;

use strict;
use warnings FATAL => 'all';
use parent 'BulkIO::Cluster';

use Carp qw(croak);
use Errno ();
use PostgreSQL::Test::Utils;

sub _rules
{
	my ($self) = @_;
	return $self->{rules} //= PostgreSQL::Test::Utils::tempdir;
}

# $self->{shims} may name further libraries to preload.
sub start
{
	my ($self, @options) = @_;
	local $ENV{BULK_IO_FAULTS} = $self->_rules;
	local $ENV{LD_PRELOAD} = join ' ', map { $self->library($_) } 'shim', @{ $self->{shims} // [] };
	return $self->SUPER::start(@options);
}

# Wait for the server to go down by itself, and start it again.
sub recover
{
	my ($self) = @_;
	$self->wait_for('the server stops',
		sub { !-e $self->data_dir . '/postmaster.pid' });
	$self->_update_pid(0);
	$self->heal;
	$self->start;
	return;
}

# Disturb a kind of call with one of the shim's actions or an errno's name.
# Options: ms, skip, count, file ($self->{file} by default) and process, a part of its title.
sub disturb
{
	my ($self, $kind, $fault, %options) = @_;
	my $rule = $self->_rules . "/$kind";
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
	my $file = $self->_rules . "/$kind.calls";
	my @titles = -e $file ? split(/\n/, slurp_file($file)) : ();
	return @titles;
}

sub heal
{
	my ($self) = @_;
	unlink grep { !/\.calls$/ } glob($self->_rules . '/*');
	return;
}

1;
