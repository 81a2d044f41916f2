# Clients whose acknowledged commits are known outside the database.
#
# A client is a psql that runs numbered steps, and prints each number once the
# step has committed.  A model here follows the same steps.  After a crash, the
# client's data must equal the model's at the last number printed, or the next.
package BulkIO::Workload;

use strict;
use warnings FATAL => 'all';

use Digest::MD5 qw(md5_hex);
use IPC::Run;
use List::Util qw(min);
use PostgreSQL::Test::Utils;
use Storable qw(dclone);

use constant { UPDATERS => 3, LEDGER_ROWS => 3000, STEPS_AHEAD => 2000 };

my $PAD = "pad char(400) DEFAULT ''";

# Each kind of client has
#   setup     SQL that creates what it works on
#   state     the model
#   step      applies step n to a model, and returns the SQL that does the same
#   expected  a model as text
#   observed  the database as the same text

sub _updater
{
	my ($table, $tablespace, $vacuum) = @_;
	my $last = LEDGER_ROWS - 1;

	return {
		name => $table,
		setup =>
		  "CREATE TABLE $table (id int PRIMARY KEY, total bigint, $PAD) TABLESPACE $tablespace;
			CREATE INDEX ON $table (total);
			INSERT INTO $table SELECT generate_series(0, $last), 0",
		state => [ (0) x LEDGER_ROWS ],
		step => sub {
			my ($totals, $n) = @_;
			my $first = $n * 7919 % (LEDGER_ROWS - 100);
			my $end = $first + ($n % 8 ? 0 : 99);

			$_ += $n for @$totals[ $first .. $end ];
			return "UPDATE $table SET total = total + $n WHERE id BETWEEN $first AND $end;"
			  . ($n % 200 ? '' : "$vacuum $table;");
		},
		expected => sub { md5_hex(join ',', @{ $_[0] }) },
		observed => sub {
			$_[0]->sql(
				"SELECT md5(string_agg(total::text, ',' ORDER BY id)) FROM $table"
			);
		},
	};
}

# Rows 1 to {rows}, all of one value, made and removed in every bulk way.
sub _churn_step
{
	my ($state, $n, $vacuum) = @_;
	my $rows = 2000 + $n * 617 % 3000;
	my @steps = (
		sub {
			@$state{qw(rows value)} = ($rows, $n);
			"BEGIN; TRUNCATE churn;
			COPY churn (id, value) FROM PROGRAM 'seq -f %g,$n $rows' (FORMAT csv); COMMIT;";
		},
		sub {
			$state->{moved} ^= 1;
			'ALTER TABLE churn SET TABLESPACE '
			  . ($state->{moved} ? 'other;' : 'pg_default;');
		},
		sub {
			$state->{rows} = min($state->{rows}, 500);
			"DELETE FROM churn WHERE id > 500; $vacuum churn;";
		},
		sub {
			$state->{value} = $n;
			"UPDATE churn SET value = $n;";
		},
		sub {
			@$state{qw(rows value moved)} = ($rows, $n, 0);
			"BEGIN; DROP TABLE churn; CREATE TABLE churn AS
			SELECT id, $n AS value, ''::char(400) AS pad FROM generate_series(1, $rows) id;
			ALTER TABLE churn ALTER pad SET DEFAULT ''; COMMIT;";
		});
	return $steps[ $n % @steps ]->();
}

sub _churner
{
	my ($vacuum) = @_;
	return {
		name => 'churn',
		setup => "CREATE TABLE churn (id int, value int, $PAD);
			INSERT INTO churn VALUES (1, 0)",
		state => { rows => 1, value => 0, moved => 0 },
		step => sub { _churn_step(@_, $vacuum) },
		expected => sub { join '|', @{ $_[0] }{qw(rows rows value value moved)} },
		observed => sub {
			$_[0]->sql(
				"SELECT count(*), count(DISTINCT id), min(value), max(value),
					(SELECT (reltablespace <> 0)::int FROM pg_class WHERE relname = 'churn')
				FROM churn");
		},
	};
}

sub _clone_step
{
	my ($state, $n) = @_;
	my $strategy = $n % 2 ? 'wal_log' : 'file_copy';
	my @steps = (
		[ absent => 'DROP DATABASE IF EXISTS clone;' ],
		[ 0 => "CREATE DATABASE clone STRATEGY $strategy;" ],
		[
			2000 * $n =>
			  "\\c clone\nINSERT INTO seed SELECT $n FROM generate_series(1, 2000);\n\\c postgres"
		]);

	($$state, my $sql) = @{ $steps[ $n % @steps ] };
	return $sql;
}

sub _observe_clone
{
	my ($node) = @_;
	my $limit =
	  $node->sql("SELECT datconnlimit FROM pg_database WHERE datname = 'clone'");

	# A DROP DATABASE that was cut short leaves it marked invalid.
	$node->sql('DROP DATABASE clone') if $limit eq '-2';
	return $limit eq '-1'
	  ? $node->sql('SELECT coalesce(sum(n), 0) FROM seed', 'clone')
	  : 'absent';
}

sub _cloner
{
	return {
		name => 'clone',
		setup => "\\c template1\nCREATE TABLE seed (n int, $PAD)",
		state => \(my $state = 'absent'),
		step => \&_clone_step,
		expected => sub { ${ $_[0] } },
		observed => \&_observe_clone,
	};
}

# Option: steps, the most that a client takes after each start().
sub new
{
	my ($class, $node, %options) = @_;
	my $vacuum = $node->major >= 16 ? 'VACUUM (BUFFER_USAGE_LIMIT 256)' : 'VACUUM';
	my @clients = (
		(map { _updater("ledger$_", $_ == 1 ? 'other' : 'pg_default', $vacuum) } 1 .. UPDATERS),
		_churner($vacuum), _cloner());

	$node->create_tablespace('other');
	for my $client (@clients)
	{
		$node->sql($client->{setup});
		$client->{done} = 0;
	}
	return bless {
		node => $node,
		clients => \@clients,
		steps => $options{steps} // STEPS_AHEAD,
		folder => PostgreSQL::Test::Utils::tempdir,
	}, $class;
}

sub _run
{
	my ($self, $name, $script) = @_;
	my $base = "$self->{folder}/$name";

	unlink "$base.sql";
	append_to_file("$base.sql", $script);
	$self->{running}{$name} = IPC::Run::start(
		[
			qw(psql -XqAt -v ON_ERROR_STOP=1 -o /dev/null),
			'-f' => "$base.sql",
			'-d' => $self->{node}->connstr('postgres')
		],
		'>' => "$base.out",
		'2>' => "$base.err");
	return;
}

# Whether the client that forces checkpoints, to copy and drop databases, runs.
sub allow_cloning
{
	my ($self, $allowed) = @_;
	$_->{resting} = !$allowed for grep { $_->{name} eq 'clone' } @{ $self->{clients} };
	return;
}

# Start the clients, and one more for each of these commands, to repeat it.
sub start
{
	my ($self, @commands) = @_;
	my %scripts = map { ("repeat$_" => "$commands[$_];\n" x STEPS_AHEAD) } 0 .. $#commands;

	for my $client (@{ $self->{clients} })
	{
		my $model = dclone($client->{state});
		$scripts{ $client->{name} } = join '',
		  map { $client->{step}->($model, $_) . "\n\\echo $_\n" }
		  $client->{done} + 1 .. $client->{done} + ($client->{resting} ? 0 : $self->{steps});
	}
	$self->_run($_, $scripts{$_}) for sort keys %scripts;
	return;
}

# Once the server is gone, wait for the clients; returns the errors they met.
sub finish
{
	my ($self) = @_;
	my $running = delete $self->{running};

	$_->finish for values %$running;
	return grep { /(?:ERROR|PANIC):/ }
	  map { split /\n/, slurp_file("$self->{folder}/$_.err") } sort keys %$running;
}

sub _difference
{
	my ($self, $client) = @_;
	my ($acknowledged) =
	  slurp_file("$self->{folder}/$client->{name}.out") =~ /(\d+)\n\z/;
	my $observed = eval { $client->{observed}->($self->{node}) } // $@;

	while ($client->{done} < ($acknowledged // 0))
	{
		$client->{step}->($client->{state}, ++$client->{done});
		$self->{commits}++;
	}
	my $expected = $client->{expected}->($client->{state});
	return if $observed eq $expected;

	# The step under way may have committed unacknowledged.
	$client->{step}->($client->{state}, ++$client->{done});
	return if $observed eq $client->{expected}->($client->{state});
	return "$client->{name} holds $observed, not $expected";
}

# After recovery: how the database differs from what was acknowledged.
sub differences
{
	my ($self) = @_;
	return map { $self->_difference($_) } @{ $self->{clients} };
}

sub commits
{
	my ($self) = @_;
	return $self->{commits} // 0;
}

1;
