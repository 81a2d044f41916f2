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

	$self->_outside('bootstrap_root "$1" "$(debian_mirror)"; (($# == 1)) || install -D -m 644 -t "$ROOT/debs" "${@:2}"', $suite, @files);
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

# Where a file of the system is, seen from outside.
sub path
{
	my ($self, $name) = @_;
	return "$self->{path}$name";
}

# An archive of the system as it is now, in the system.
sub add_snapshot
{
	my ($self, $name) = @_;
	$self->_outside('tar -C "$ROOT" --exclude "./dev/*" -cf "$ROOT.tar" . && mv "$ROOT.tar" "$ROOT$1"', $name);
	return;
}

# Another system, whose files are in a folder of this one.
sub inner
{
	my ($self, $folder) = @_;
	return bless { path => $self->path($folder) }, ref $self;
}

# Make the working tree the one commit of a repository, and return its URL.  Needs git in the system.
sub add_repository
{
	my ($self) = @_;

	$self->_outside('copy_project "$ROOT/srv/project"');
	$self->offline(
		q{git config --system safe.directory '*'
		cd /srv/project; git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm test});
	return 'file:///srv/project';
}

# Install conda-forge's server, from the cache.
sub add_server
{
	my ($self, $major, $prefix) = @_;

	$self->_outside('server=$(packaged_server "$1"); place_server "$server" "$ROOT$2" --relocate-prefix "$2"', $major, $prefix);
	return;
}

# Installing a server then makes no cluster.
sub do_without_main_cluster
{
	my ($self) = @_;
	$self->offline(
		'mkdir -p /etc/postgresql-common/createcluster.d
		echo "create_main_cluster = false" >/etc/postgresql-common/createcluster.d/test.conf');
	return;
}

# The server's headers depend on a gigabyte of LLVM, for bitcode that the extension does not make.
# Tell apt that the system has it.
sub do_without_llvm
{
	my ($self, @majors) = @_;
	my $depends = $self->online(join ' ', 'apt-cache depends', map { "postgresql-server-dev-$_" } @majors);
	my $provides = join ', ', $depends =~ /Depends: ((?:clang|llvm)-\S+)/g;

	$self->offline(
		qq{mkdir -p /tmp/no-llvm/DEBIAN; cd /tmp
		printf '%s\\n' 'Package: no-llvm' 'Version: 1' 'Architecture: all' 'Maintainer: test' 'Description: test' \\
			'Provides: $provides' >no-llvm/DEBIAN/control
		dpkg-deb --build no-llvm; dpkg --install no-llvm.deb; rm -r no-llvm no-llvm.deb});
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
