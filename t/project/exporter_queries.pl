# The queries for postgres_exporter and CloudNativePG are what the script makes of sql_exporter's.
use strict;
use warnings FATAL => 'all';

use BulkIO::Monitoring qw(EXAMPLES);
use PostgreSQL::Test::Utils;
use Test::More;

my $script = 'scripts/make_exporter_queries.py';
my $source = slurp_file(EXAMPLES . '/sql_exporter.yml');

sub folder_with
{
	my ($text) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir;

	append_to_file("$folder/sql_exporter.yml", $text);
	return $folder;
}

my $folder = folder_with($source);
command_ok([ $script, $folder ], 'the script runs');
is(slurp_file(EXAMPLES . "/$_"), slurp_file("$folder/$_"), "$_ is up to date") for qw(postgres_exporter.yml cloudnativepg.yml);

for my $case (
	[ 'name: bulk_io_age', 'name: bulk_io_totals', qr/two queries for sql_bulk_io_totals/ ],
	[ 'seconds_sum', 'seconds_in_all', qr/lacks sql_bulk_io_commit_seconds_sum/ ],
	[ 'labels: [le]', 'labels: [le, cause]', qr/no label but "le"/ ],
	[ 'name: bulk_io_age', 'name: bulk_io_commit_age', qr/needs a name that no other shares/ ],
	[ 'help:', 'hint:', qr/'help' is missing/ ])
{
	my ($old, $new, $message) = @$case;

	command_fails_like([ $script, folder_with($source =~ s/\Q$old/$new/r) ], $message, "\"$new\" for \"$old\" is refused");
}

done_testing();
