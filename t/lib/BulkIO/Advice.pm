# Doing what bulk_io_advice() says, as a DBA would.
package BulkIO::Advice;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use List::Util qw(pairmap);

our @EXPORT_OK = qw(follow set_system);

sub _alter_system
{
	my ($node, $first, %settings) = @_;

	$node->sql(join ';', $first, pairmap { "ALTER SYSTEM SET $a = '$b'" } %settings);
	$node->reconfigure;
	return;
}

# Make these the only settings of ALTER SYSTEM, and reload.
sub set_system
{
	my ($node, %settings) = @_;
	return _alter_system($node, 'ALTER SYSTEM RESET ALL', %settings);
}

# Set what a suggestion's first sentence names, and restart if it says so.  A value that the server refuses is fatal.
sub follow
{
	my ($node, $suggestion) = @_;
	my ($sentence) = $suggestion =~ /^Set (.*?)(?:[.:] |\.$)/ or croak "there is nothing to set in \"$suggestion\"";

	_alter_system($node, '', $sentence =~ /([\w.]+) = '?(\w+)/g);
	$node->restart if $sentence =~ /restart/;
	return;
}

1;
