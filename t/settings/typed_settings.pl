# Settings as people type them take effect, or get a message that names the cause.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = BulkIO::Cluster->launch('main');
my $file = $node->data_dir . '/typed.conf';
$node->configure(include_if_exists => $file);

my @names = map { "bulk_io.$_" } qw(elevator engine combine_limit max_write_rate readahead write_behind);
my $values = 'SELECT ' . join(', ', map { "current_setting('$_')" } @names);
my $wanted = 'sorted|vectored|64kB|1536MB|adaptive|off';

# Start with the text as a configuration file; returns what is logged meanwhile.
sub start_with
{
	my ($text) = @_;

	$node->stop(undef, fail_ok => 1);
	my $offset = -s $node->logfile;
	unlink $file;
	append_to_file($file, $text);
	$node->start(fail_ok => 1);
	return slurp_file($node->logfile, $offset);
}

sub lines
{
	my ($format, @values) = @_;
	return join '', map { sprintf $format, $names[$_], $values[$_] } 0 .. $#names;
}

my @plain = split /\|/, $wanted;
my @capitals = ('SORTED', 'Vectored', '64kB', '1536MB', 'ADAPTIVE', 'OFF');
my @spaced = ('sorted', 'vectored', '64 kB', ' 1.5 GB ', 'adaptive', 'no');
my @unitless = ('sorted', 'vectored', 8, 1536 * 1024, 'adaptive', 0);

my %commands = (
	'no quotes on words' => lines("SET %s = %s;", @plain) =~ s/= (\d\w+)/= '$1'/gr,
	'double quotes' => lines('SET "%s" TO "%s";', @capitals),
	'capitals' => lines("SET %s = '%s';", @capitals) =~ s/(bulk_io\.\w+)/\U$1/gr,
	'spaces before units' => lines("SET %s = '%s';", @spaced),
	'no units' => lines("SET %s = %s;", @unitless),
	'set_config() with capitals' => lines("SELECT FROM set_config(upper('%s'), '%s', false);", @capitals));
is($node->sql("$commands{$_} $values") =~ s/^\s+//r, $wanted, "SET: $_") for sort keys %commands;

for my $case (
	[ "max_write_rate = '10mb'", qr/"10mb"\nHINT:  Valid units .*"MB"/ ],
	[ "max_write_rate = '10 MB/s'", qr/"10 MB\/s"\nHINT:  Valid units/ ],
	[ "max_write_rate = '1,5GB'", qr/invalid value for parameter "bulk_io.max_write_rate": "1,5GB"/ ],
	[ "max_write_rate = '500B'", qr/"500B"\nDETAIL:  It rounds to 0, .*\nHINT:  The smallest limit is 1kB/ ],
	[ "min_write_rate = '0.2kB'", qr/"0.2kB"\nDETAIL:  It rounds to 0/ ],
	[ 'max_iops = 0.4', qr/"0.4"\nDETAIL:  It rounds to 0, .*\nHINT:  The smallest limit is 1\./ ],
	[ 'combine_limit = 1024', qr/1024 8kB is outside the valid range/ ],
	[ "elevator = 'tablespace-rr'", qr/"tablespace-rr"\nHINT:  Available values: .*tablespace_rr/ ],
	[ "elevator = 'sorted '", qr/"sorted "\nHINT:  Available values/ ],
	[ q{elevator = '"sorted"'}, qr/""sorted""\nHINT:  Available values/ ])
{
	my ($assignment, $message) = @$case;
	like($node->messages("SET bulk_io.$assignment"), $message, "SET: $assignment is explained");
}
like($node->messages("$_ bulk_io_elevator.elevator = sorted"),
	qr/ERROR: .*\nDETAIL:  "bulk_io_elevator" is a reserved prefix/, "$_ refuses the extension's name as the prefix")
  for 'SET', 'ALTER SYSTEM SET', 'ALTER ROLE CURRENT_USER SET';

like($node->messages("$_ bulk_io.max_iops = 0.4"), qr/ERROR: .*\nDETAIL:  It rounds to 0/, "$_ refuses a ceiling that would be none")
  for 'ALTER SYSTEM SET', 'ALTER ROLE CURRENT_USER SET', 'ALTER DATABASE postgres SET', 'ALTER FUNCTION bulk_io_reset SET';
like($node->messages("ALTER SYSTEM SET bulk_io.max_shutdown_time = '400us'"), qr/It rounds to 0/, 'and likewise a limit');
like(
	$node->messages("CREATE FUNCTION f() RETURNS int SET bulk_io.max_iops = 0 SET bulk_io.max_write_rate = '1B' RETURN 1"),
	qr/ERROR: .*"bulk_io.max_write_rate": "1B"/, 'of two zeroes in one command, the rounded one is named');
is($node->messages("SET bulk_io.max_write_rate = '0MB'; SET bulk_io.max_iops = 0.0; SET bulk_io.max_iops = 0.6"),
	'', 'a real zero is taken, and so is what rounds up');

is($node->messages("DO 'BEGIN SET bulk_io.max_iops = 0; COMMIT; SET bulk_io.max_iops = 0; END'; SELECT FROM pg_file_settings"),
	'', 'a zero is taken inside another command too');

# A file is read before the library is loaded, so its values take another path.
my %files = (
	'no quotes' => lines("%s=%s\n", @plain),
	'capitals' => lines("%s = '%s'\n", @capitals) =~ s/^(\S+)/\U$1/mgr,
	'spaces before units, tabs and comments' => lines("\t%s\t'%s'\t# why\n", @spaced),
	'CRLF' => lines("%s = %s\r\n", @plain),
	'CRLF, quotes and no last line end' => lines("%s = '%s'\r\n", @spaced) =~ s/\r\n\z//r,
	'the library by its file name' => lines("%s = %s\n", @unitless)
	  . qq{shared_preload_libraries = ' "\$libdir/bulk_io_elevator.so" '\n},
	'the library twice' => lines("%s = %s\n", @plain)
	  . "shared_preload_libraries = 'bulk_io_elevator, bulk_io_elevator'\n");
for my $name (sort keys %files)
{
	unlike(start_with($files{$name}), qr/WARNING|FATAL/, "file: $name: no complaint");
	is($node->sql($values), $wanted, "file: $name: the values");
	is("@{ $node->checkpoint }{qw(elevator engine)}", 'sorted vectored', "file: $name: a checkpoint follows them");
}

start_with('');
append_to_file($file, $files{capitals} =~ s/\n/\r\n/gr);
$node->reconfigure;
is($node->sql($values), $wanted, 'a reload takes capitals and CRLF too');

for my $case (
	[ 'bulk_io.max_write_rate = 10mb', qr/WARNING: .*"bulk_io.max_write_rate": "10mb"\n.*Valid units/ ],
	[ q{bulk_io.elevator = '"sorted"'}, qr/WARNING: .*""sorted""\n.*\n.*Available values/ ],
	[ 'bulk_io.max_write_rate = 500B', qr/WARNING: .*"bulk_io.max_write_rate": "500B"\n.*It rounds to 0/ ],
	[ 'bulk_io.elevater = sorted', qr/WARNING: .*invalid configuration parameter name "bulk_io.elevater"/ ],
	[ 'bulk_io_elevator.elevator = sorted', qr/WARNING: .*invalid configuration parameter name "bulk_io_elevator.elevator"/ ],
	[ 'bulk_io.max_write_rate = 10 MB', qr/syntax error in file ".*typed.conf" line 1, near token "MB"/ ],
	[ 'bulk_io.elevator = "sorted"', qr/syntax error in file ".*typed.conf" line 1, near token """/ ],
	[ "shared_preload_libraries = 'Bulk_IO_Elevator'", qr/could not access file "Bulk_IO_Elevator"/ ])
{
	my ($line, $message) = @$case;
	like(start_with("$line\r\n"), $message, "file: $line is explained");
}

# Core takes these for the settings of some other library.
my @strays = (
	[ "\xEF\xBB\xBFbulk_io.elevator", 'bulk_io.elevator', qr/byte order mark/ ],
	[ "\xC2\xA0bulk_io.engine", 'bulk_io.engine', qr/non-ASCII character/ ],
	[ 'Bulk_IO_Elevator.elevator', 'Bulk_IO_Elevator.elevator', qr/begin with "bulk_io\."/ ],
	[ 'BULK_IO.ELEVATER', 'BULK_IO.ELEVATER', qr/pg_settings lists them/ ]);

# Run the code, and test that each of these is reported, with its line.
sub strays_ok
{
	my ($when, $code, @expected) = @_;
	my $offset = -s $node->logfile;

	$code->();
	for my $line (1 .. @expected)
	{
		my (undef, $name, $hint) = @{ $expected[ $line - 1 ] };
		ok( $node->wait_for_log(qr/WARNING: .*"\Q$name\E" in file ".*typed.conf" line $line\n.*HINT: .*$hint/, $offset),
			"$when: the stray $name is explained");
	}
	return;
}

my @lines = map { "$_->[0] = sorted\r\n" } @strays;
strays_ok('start-up', sub { start_with(join '', @lines, "bulk_io_plugin.depth = 1\n") }, @strays);
strays_ok('reload', sub { $node->reload }, @strays);

my $offset = -s $node->logfile;
unlink $file;
append_to_file($file, $lines[0]);
strays_ok('reload, with one left', sub { $node->reload }, $strays[0]);
$node->stop;
ok(!$node->log_contains(qr/WARNING: .*ELEVATER/, $offset), 'a line that is gone is not reported again');
ok(!$node->log_contains(qr/WARNING: .*bulk_io_plugin/), "another library's setting is left alone");

done_testing();
