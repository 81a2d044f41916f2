# Two servers under Patroni on the loopback interface, with a third member for its Raft.
package BulkIO::Patroni;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use File::Spec;
use IPC::Run;
use JSON::PP qw(decode_json encode_json);
use PostgreSQL::Test::Utils;

use constant { HOST => '127.0.0.1', MEMBERS => [qw(one two)] };

my @running;

END
{
	local $?;    ## no critic (RequireInitializationForLocalVars)
	$_->stop for @running;
}

sub _address
{
	return HOST . ':' . PostgreSQL::Test::Cluster::get_free_port();
}

# JSON is YAML too.
sub _write
{
	my ($self, $name, %configuration) = @_;
	my $raft = $self->{raft};

	$configuration{raft} = {
		data_dir => "$self->{folder}/raft-$name",
		self_addr => $raft->{$name},
		partner_addrs => [ map { $raft->{$_} } grep { $_ ne $name } sort keys %$raft ]
	};
	append_to_file("$self->{folder}/$name.yml", encode_json({ scope => 'test', name => $name, %configuration }));
	return;
}

# The settings are PostgreSQL's.
sub launch
{
	my ($class, $prefix, %settings) = @_;
	my $self = bless { folder => File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir()), prefix => $prefix }, $class;
	my $account = { username => 'postgres', password => 'for-this-test-' . int rand 2**31 };

	push @running, $self;
	$self->{password} = $account->{password};
	$self->{raft} = { map { $_ => _address() } 'witness', @{ +MEMBERS } };
	$self->_write('witness');
	for my $name (@{ +MEMBERS })
	{
		my $api = _address();
		my $address = $self->{addresses}{$name} = _address();

		$self->_write(
			$name,
			restapi => { listen => $api, connect_address => $api },
			bootstrap => {
				initdb => ['no-sync'],
				dcs => { ttl => 20, loop_wait => 2, retry_timeout => 8, postgresql => { use_pg_rewind => JSON::PP::true } }
			},
			postgresql => {
				listen => $address,
				connect_address => $address,
				data_dir => "$self->{folder}/$name",
				bin_dir => "$prefix/bin",
				pgpass => "$self->{folder}/$name.pgpass",
				authentication => { superuser => $account, replication => { %$account, username => 'replicator' } },
				pg_hba => [ map { "host $_ all " . HOST . '/32 scram-sha-256' } qw(all replication) ],
				basebackup => { checkpoint => 'fast' },
				parameters => { unix_socket_directories => '', %settings }
			});
	}
	$self->start($_) for 'witness', @{ +MEMBERS };
	return $self;
}

sub log_file
{
	my ($self, $name) = @_;
	return $self->{logs}{$name} //= "$ENV{TESTLOGDIR}/patroni_" . @running . "_$name.log";
}

sub start
{
	my ($self, $name) = @_;
	my $program = $name eq 'witness' ? 'patroni_raft_controller' : 'patroni';

	delete local @ENV{qw(PGHOST PGPORT PGDATABASE)};
	$self->{processes}{$name} = IPC::Run::start([ "$ENV{BULK_IO_PATRONI}/bin/$program", "$self->{folder}/$name.yml" ],
		'<' => '/dev/null', '>>' => $self->log_file($name), '2>&1');
	return;
}

# As if its machine had gone.
sub crash
{
	my ($self, $name) = @_;
	my $process = delete $self->{processes}{$name};

	$process->signal('KILL');
	$process->finish;
	system_or_bail("$self->{prefix}/bin/pg_ctl", qw(stop --mode=immediate -D), "$self->{folder}/$name");
	return;
}

sub stop
{
	my ($self) = @_;
	my @processes = values %{ delete $self->{processes} // {} };

	$_->kill_kill(grace => 30) for @processes;
	return;
}

# What patronictl prints.
sub control
{
	my ($self, @arguments) = @_;
	my ($name) = grep { $self->{processes}{$_} } @{ +MEMBERS };

	return join "\n", run_command([ "$ENV{BULK_IO_PATRONI}/bin/patronictl", -c => "$self->{folder}/$name.yml", @arguments ]);
}

# Wait for a member with this role and state; returns its name.
sub member
{
	my ($self, $role, $state) = @_;
	my $found;

	BulkIO::Cluster->wait_for(
		"a $role is $state",
		sub {
			my ($list) = $self->control(qw(list --format json)) =~ /^(\[.*\])$/m;
			($found) = grep { $_->{Role} eq $role && $_->{State} eq $state && $self->{processes}{ $_->{Member} } }
			  @{ decode_json($list // '[]') };
			return $found;
		});
	return $found->{Member};
}

# Empty if the command fails.
sub sql
{
	my ($self, $name, $sql) = @_;
	local $ENV{PGPASSWORD} = $self->{password};

	return (run_command([ "$self->{prefix}/bin/psql", '-XAtq', "postgresql://postgres\@$self->{addresses}{$name}/postgres", -c => $sql ]))[0];
}

1;
