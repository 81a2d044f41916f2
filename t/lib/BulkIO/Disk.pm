# A loop-mounted file system whose power can be cut.
#
#   use BulkIO::Disk 'ext4';
#
# starts disk_keeper.pl as root, and then gives up root for $BULK_IO_USER.  So it
# must come before PostgreSQL's test modules, which create files as they load.
package BulkIO::Disk;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use File::Basename qw(dirname);
use IPC::Open2 qw(open2);
use POSIX ();

my ($keeper, $requests, $replies, $mount);

sub import
{
	my ($class, $type) = @_;
	return unless defined $type;

	my $is_root = $> == 0;
	my ($name, undef, $uid, $gid) =
	  $is_root ? getpwnam($ENV{BULK_IO_USER} // 'nobody') : getpwuid($>);
	my @sudo = $is_root ? () : qw(sudo -n);

	_skip($type, 'mounting needs root, or sudo without a password')
	  if @sudo && system('sudo -n true 2>/dev/null') != 0;
	$keeper = open2($replies, $requests, @sudo, $^X,
		dirname(__FILE__) . '/disk_keeper.pl',
		$type, $uid);
	unless (eval { command('format'); 1 })
	{
		die $@ unless $@ =~ /"mount .*" failed/;
		_skip($type, "this machine does not mount $type on a loop device");
	}
	return unless $is_root;

	## no critic (RequireLocalizedPunctuationVars)
	$) = "$gid $gid";
	POSIX::setgid($gid) or croak "could not join group $gid: $!";
	POSIX::setuid($uid) or croak "could not become $name: $!";
	@ENV{qw(USER LOGNAME HOME)} = ($name, $name, $ENV{TESTDATADIR});
	return;
}

sub _skip
{
	my ($type, $reason) = @_;

	# There is no log yet, in which scripts/test would find this.
	open my $list, '>>', $ENV{BULK_IO_SKIPPED} or croak "could not note the skip: $!";
	print {$list} "the power losses of $0: $reason\n";
	close $list or croak "could not note the skip: $!";
	print "1..0 # SKIP no loop mount: $reason\n";
	exit 0;
}

# "format", "cut" (drop all that is not synced), "remount", "unplug" (fail every
# request) or "plug".
sub command
{
	my ($command) = @_;

	print {$requests} "$command\n";
	my $reply = <$replies> // "the disk keeper has gone\n";
	($mount) = $reply =~ /^ok (.*)/ or die "$command: $reply";
	return;
}

sub mount_point
{
	return $mount;
}

# Compiled before the clusters' END block, this runs after they have stopped.
END
{
	local $?;
	if ($keeper)
	{
		close $requests;
		waitpid $keeper, 0;
	}
}

1;
