# The part of the power-loss tests that runs as root.  It keeps one file system
# on an image of its own, obeys one command a line, and cleans up at end of file.
#
# Usage: disk_keeper.pl ext4|xfs|unjournalled UID
use strict;
use warnings FATAL => 'all';

use File::Temp qw(tempdir);
use IO::Handle;
use Time::HiRes qw(sleep);

use constant IMAGE_BYTES => 1024**3;

my ($type, $owner) = @ARGV;
my %mkfs = (
	ext4 => [ qw(mkfs.ext4 -q -F -E), 'lazy_itable_init=0,lazy_journal_init=0' ],
	xfs => [qw(mkfs.xfs -q -f)],

	# It goes on after its device has failed for a while.
	unjournalled => [qw(mkfs.ext4 -q -F -O ^has_journal -e continue -E lazy_itable_init=0)]);
die "usage: $0 ext4|xfs|unjournalled UID\n" unless @ARGV == 2 && $mkfs{$type};

# An interrupted test closes the pipe, and that is what ends us.
local @SIG{qw(INT TERM HUP PIPE)} = ('IGNORE') x 4;
local $ENV{PATH} = '/usr/sbin:/usr/bin:/sbin:/bin';

my ($free_kb) = `df -Pk /dev/shm` =~ /(\d+)\s+\d+%/;
my $parent =
  ($free_kb // 0) * 1024 > 3 * IMAGE_BYTES ? '/dev/shm' : '/var/tmp';
my $folder = tempdir('bulk_io_disk.XXXXXX', DIR => $parent);
my ($image, $mount) = ("$folder/image", "$folder/mount");

sub run
{
	my @command = @_;
	system(@command) == 0 or die "\"@command\" failed\n";
	return;
}

# Anywhere else, a shutdown would hit one of the machine's own file systems.
sub is_our_mount
{
	my ($device) = `findmnt -n -o SOURCE --mountpoint $mount` =~ m{^/dev/(loop\d+)$}
	  or return 0;
	open my $file, '<', "/sys/block/$device/loop/backing_file" or return 0;
	chomp(my $backing = <$file>);
	close $file;
	return $backing eq $image;
}

# Killed processes take a moment to let go of their files.
sub unmount
{
	for (1 .. 500)
	{
		return 1 if !is_our_mount() || system("umount $mount 2>/dev/null") == 0;
		sleep 0.02;
	}
	return 0;
}

sub remount
{
	unmount() or die "$mount stays busy\n";
	run('mount', '-t', $type eq 'xfs' ? 'xfs' : 'ext4', '-o', 'loop', $image, $mount);
	return;
}

sub follow_image_size
{
	is_our_mount() or die "$mount is not our own mount\n";
	run('losetup', '--set-capacity', `findmnt -n -o SOURCE --mountpoint $mount` =~ /(.*)/);
	return;
}

my %commands = (
	format => sub {
		unmount() or die "$mount stays busy\n";
		unlink $image;
		run('truncate', '-s', IMAGE_BYTES, $image);
		run(@{ $mkfs{$type} }, $image);
		remount();
		chown $owner, -1, $mount or die "could not give $mount away: $!\n";
	},
	cut => sub {
		is_our_mount() or die "$mount is not our own mount\n";
		run('xfs_io', '-x', '-c', 'shutdown', $mount);
	},

	# A device of no size fails every request.
	unplug => sub {
		run('cp', '--sparse=always', $image, "$image.kept");
		run('truncate', '-s', 0, $image);
		follow_image_size();
	},
	plug => sub {
		run('cp', '--sparse=always', "$image.kept", $image);
		follow_image_size();
	},
	remount => \&remount);

chmod 0755, $folder or die "could not open up $folder: $!\n";
mkdir $mount;
STDOUT->autoflush(1);

while (my $line = <STDIN>)
{
	chomp $line;
	my $command = $commands{$line} // sub { die "unknown command\n" };
	print eval { $command->(); 1 } ? "ok $mount\n" : "failed $@";
}

unmount() or system('umount', '--lazy', $mount);
unlink $image, "$image.kept";
rmdir $mount;
rmdir $folder;
