# A copy of a staged server with a few lines of its source changed.
package BulkIO::ServerVariant;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter 'import';
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(check_edits library_variant server_variant);

sub _edited
{
	my ($root, $file, @edits) = @_;
	my $source = slurp_file("$root/$file");

	for my $edit (grep { $_->[0] eq $file } @edits)
	{
		my (undef, $text, $replacement) = @$edit;
		my $pattern = ref $text ? $text : qr/\Q$text\E/;

		$source =~ s/$pattern/$replacement/g == 1
		  or croak "$file does not hold \"$text\" exactly once";
	}
	return $source;
}

sub _files
{
	my @edits = @_;
	my %files = map { $_->[0] => 1 } @edits;
	my @files = sort keys %files;
	return @files;
}

# Raise an error unless each of these edits, as for server_variant(), matches exactly once.
sub check_edits
{
	my @edits = @_;
	_edited(m{^src/backend/} ? $ENV{BULK_IO_STAGGER_TREE} : '.', $_, @edits) for _files(@edits);
	return;
}

# Run a recipe with the variables of the backend's Makefile; the tree is only read.
sub _run_recipe
{
	my ($recipe) = @_;
	system_or_bail('make', '-s', '-C', "$ENV{BULK_IO_STAGGER_TREE}/src/backend",
		"--eval=variant: ; $recipe", 'variant');
	return;
}

sub _relink_core
{
	my ($folder, @edits) = @_;
	my $objects = '$(call expand_subsys,$(OBJS))';

	for my $file (_files(@edits))
	{
		my $copy = "$folder/" . $file =~ tr{/}{_}r;
		my $object = $file =~ s{^src/backend/(.*)\.c$}{$1.o}r;

		append_to_file($copy, _edited($ENV{BULK_IO_STAGGER_TREE}, $file, @edits));
		_run_recipe("\$(CC) \$(CFLAGS) \$(CPPFLAGS) -O0 -g0 -Wno-unused -c $copy -o $copy.o");
		$objects = "$copy.o \$(filter-out $object,$objects)";
	}
	_run_recipe("\$(CC) \$(CFLAGS) $objects \$(LDFLAGS) \$(LIBS) -Wl,--strip-debug -o $folder/pg/bin/postgres");
	return;
}

sub _copy_extension
{
	my ($folder, $project, @edits) = @_;

	system_or_bail('cp', '-a', $project, "$folder/src");
	for my $file (_files(@edits))
	{
		unlink "$folder/src/$file";
		append_to_file("$folder/src/$file", _edited($project, $file, @edits));
	}
	return;
}

# For a server that cannot be copied: returns a folder with the changed library.
sub library_variant
{
	my ($prefix, @edits) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir;

	_copy_extension($folder, dirname($prefix) . '/src', @edits);
	system_or_bail('make', '-s', '-C', "$folder/src", "PG_CONFIG=$prefix/bin/pg_config", 'with_llvm=no');
	return "$folder/src";
}

# Copy the server staged at this prefix; returns the copy's prefix.  Each edit is
# [file, text or pattern, replacement], and must match exactly once.  The file is
# the extension's or, for $BULK_IO_STAGGER only, a C file under src/backend.
sub server_variant
{
	my ($prefix, @edits) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir;
	my @core = grep { $_->[0] =~ m{^src/backend/} } @edits;
	my @extension = grep { $_->[0] !~ m{^src/backend/} } @edits;

	system_or_bail('cp', '-a', $prefix, "$folder/pg");
	_relink_core($folder, @core) if @core;
	if (@extension)
	{
		_copy_extension($folder, dirname($prefix) . '/src', @extension);
		system_or_bail('make', '-s', '-C', "$folder/src", "PG_CONFIG=$folder/pg/bin/pg_config", 'install');
	}
	return "$folder/pg";
}

1;
