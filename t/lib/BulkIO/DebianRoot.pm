# A throwaway Debian system, to run shell code in.  Needs root and a Debian mirror.
package BulkIO::DebianRoot;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use File::Spec;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

# Each of the files is copied to /debs.
sub new
{
	my ($class, $suite, @files) = @_;
	my $self = bless { path => File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir()) . '/root' }, $class;

	$self->_outside('bootstrap_root "$1" "$(debian_mirror)"; install -D -m 644 -t "$ROOT/debs" "${@:2}"', $suite, @files);
	return $self;
}

# Run shell code with the scripts' functions; returns its output.
sub _outside
{
	my ($self, $code, @arguments) = @_;
	my $output;
	local $ENV{ROOT} = $self->{path};

	IPC::Run::run([ 'bash', '-c', "source scripts/lib/build.sh; source scripts/lib/root.sh; $code", 'bash', @arguments ],
		'<', \undef, '>&', \$output) or croak "$code @arguments failed: $output";
	note $output;
	return $output;
}

sub online
{
	my ($self, $code) = @_;
	return $self->_outside('in_root sh -ec "$1"', $code);
}

# A cluster's port must not be one of this machine's.
sub offline
{
	my ($self, $code) = @_;
	return $self->_outside('in_root unshare --net sh -ec "$1"', $code);
}

sub add_file
{
	my ($self, $name, $text) = @_;
	append_to_file("$self->{path}$name", $text);
	chmod 0644, "$self->{path}$name" or croak "could not make $name readable: $!";
	return;
}

# Boot a copy under systemd, and run the code once it is up; returns the output.
# The machine is emulated, since systemd would take over this one's cgroups.
sub booted
{
	my ($self, $code) = @_;

	$self->online('apt-get install -y systemd-sysv udev dbus linux-image-cloud-amd64 e2fsprogs qemu-system-x86');
	$self->add_file('/test.sh', "rm /usr/sbin/policy-rc.d\n$code\necho finished\n");
	$self->add_file(
		'/etc/systemd/system/test.service', <<~'UNIT');
		[Unit]
		After=multi-user.target postgresql.service
		SuccessAction=poweroff
		FailureAction=poweroff
		[Service]
		Type=oneshot
		Environment=DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
		ExecStart=sh -c 'sh -e /test.sh 2>&1 | cat >/dev/ttyS1'
		UNIT
	$self->_outside('mkfs.ext4 -q -d "$ROOT" "$ROOT.image" 4G && mv "$ROOT.image" "$ROOT/image"');

	my $output = $self->offline(
		'timeout 1800 qemu-system-x86_64 -nodefaults -display none -no-reboot -cpu max -m 1G \
			-drive file=/image,format=raw,if=virtio,cache=unsafe -serial file:/console -serial file:/output \
			-kernel /boot/vmlinuz-* -initrd /boot/initrd.img-* \
			-append "root=/dev/vda rw console=ttyS0 panic=-1 systemd.wants=test.service" || tail -n 50 /console
		rm /image; tr -d "\r" </output');
	croak "the booted system stopped early: $output" unless $output =~ /^finished$/m;
	return $output;
}

1;
