# Clones of a database share relation numbers; their pages must not be merged.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant CLONES => 8;

my $node = BulkIO::Cluster->launch('main');
$node->sql('CREATE DATABASE origin');
$node->create_paged_table('t', CLONES, database => 'origin');
$node->sql('VACUUM FREEZE', 'origin');
$node->sql("CREATE DATABASE clone$_ TEMPLATE origin STRATEGY file_copy")
  for 0 .. CLONES - 1;

sub in_each_clone
{
	my ($sql) = @_;
	return $node->sql(
		join '', map { "\\c clone$_\n" . $sql =~ s/#/$_/gr . ";\n" } 0 .. CLONES - 1);
}

# Clone k changes block k alone: but for the database, that is one run.
my $change = 'UPDATE t SET n = n + 1 WHERE id = #';
my $version = 0;

for my $engine (qw(vectored libaio))
{
	$node->use_engine($engine);
	for my $elevator ($node->ELEVATORS)
	{
		# The first pass also sets hint bits, on pages that would come between.
		for (1 .. 2)
		{
			in_each_clone($change);
			$version++;
			$node->checkpoint(elevator => $elevator);
		}
		$node->crash;

		my $expected = join "\n", map {
			my $clone = $_;
			join ',', map { "$_:" . ($_ == $clone ? $version : 0) } 0 .. CLONES - 1
		} 0 .. CLONES - 1;
		is( eval {
				in_each_clone(
					"SELECT string_agg(id || ':' || n, ',' ORDER BY id) FROM t");
			} // $@,
			$expected,
			"$engine, $elevator: each clone has its own data after a crash");
	}
}

done_testing();
