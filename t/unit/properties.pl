# Property tests of the code that needs no server.  BULK_IO_SEED picks other cases.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

my $seed = $ENV{BULK_IO_SEED} // 1;
my $program = PostgreSQL::Test::Utils::tempdir() . '/properties';
my ($include) = run_command([ 'pg_config', '--includedir-server' ]);
my ($libraries) = run_command([ 'pg_config', '--libdir' ]);
my @elevators = ('src/elevator/builtin');

system_or_bail(
	qw(cc -O1 -g -Wall -Werror -D_GNU_SOURCE -Isrc -fno-sanitize-recover=all),
	'-fsanitize=address,undefined', "-I$include",
	'-o' => $program,
	glob('t/unit/*.c'),
	map({ "$_.c" } @elevators,
		qw(src/pace/ceiling src/pace/controller src/stats/histogram src/readahead/policy src/write/slices),
		qw(src/pace/model src/deadline/wal_counts src/deadline/rules src/engine/flusher),
		qw(src/base/kernel_files src/pace/allowance src/stalls/cause)
	),
	"-L$libraries", qw(-lpgcommon -lpgport -lm));

local $ENV{BULK_IO_SCRATCH} = PostgreSQL::Test::Utils::tempdir();

# Each of the controller's cases simulates up to a minute.
my $simulations = $ENV{BULK_IO_LONG} ? 30 : 10;
my @properties = slurp_file('t/unit/main.c') =~ /^\t\{"(\w+)", check_/mg or die 'main.c names no properties';
command_checks_all([ $program, $_, $seed, /^controller_/ ? $simulations : 300 ], 0, [], [qr/\A\z/], "$_, from seed $seed") for @properties;

my ($imports) = run_command([ 'nm', map { "$_.o" } @elevators ]);
like($imports, qr/sorted_elevator/, 'the elevators\' symbols are listed');
unlike($imports, qr/ U (?!__asan)\w*(alloc|mmap)/i, 'no built-in elevator allocates');

done_testing();
