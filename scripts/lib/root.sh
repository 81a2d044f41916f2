# shellcheck shell=bash
# Throwaway Debian roots, in the folder $ROOT.  All of this needs root's rights.

# bootstrap_root SUITE MIRROR
bootstrap_root() {
	local settings
	need_packages mmdebstrap debian-archive-keyring
	# Reach the mirror in the way that this machine's apt is set up to.
	settings=$(apt-config dump --no-empty Acquire::{http,https,Check-Date,Check-Valid-Until,Languages})
	# This mode keeps its mounts out of the machine's namespace.
	mmdebstrap --mode=unshare --variant=apt --format=directory --skip=cleanup/apt/lists \
		--aptopt="$settings APT::Install-Recommends \"false\"; Acquire::Retries \"3\";" \
		--dpkgopt=force-unsafe-io "$1" "$ROOT" "deb $2 $1 main"
	cp /etc/hosts "$ROOT/etc"
	# Installing a package must not start its service.
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$ROOT/usr/sbin/policy-rc.d"
}

# in_root COMMAND...: its mounts and processes end with it.  If ROOT_CCACHE
# names a folder, that is /ccache.
in_root() {
	# shellcheck disable=SC2016  # the inner shell expands these
	unshare --mount --pid --ipc --kill-child sh -ec '
		root=$1 ccache=$2
		shift 2
		mount --bind "$root" "$root" # some tools expect / to be a mount point
		mount -t proc proc "$root/proc"
		mount --rbind /dev "$root/dev"
		mount -t tmpfs tmpfs "$root/dev/shm"
		[ -z "$ccache" ] || { mkdir -p "$root/ccache" && mount --bind "$ccache" "$root/ccache"; }
		exec chroot "$root" "$@"' sh "$ROOT" "${ROOT_CCACHE:-}" \
		/usr/bin/env -i PATH=/usr/lib/ccache:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8 \
		DEBIAN_FRONTEND=noninteractive http_proxy="${http_proxy:-}" https_proxy="${https_proxy:-}" "$@"
}
