# Each mutant's edit still fits the source.  Building and running them takes --long.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

local $ENV{BULK_IO_PATTERNS_ONLY} = 1;
local $ENV{BULK_IO_ONLY} = '';

for my $script (glob 't/long/*mutations.pl')
{
	my ($output, $errors) = run_command([ $^X, $script ]);

	is($errors, '', "$script: every pattern matches once");
	like($output, qr/^ok \d+ .* still fits/m, "$script: and there are some");
}

done_testing();
