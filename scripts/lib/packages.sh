# shellcheck shell=bash
# The Debian packages that the scripts need.  A script names all of its own at
# the start, so that a user without sudo has to ask root only once.

# shellcheck disable=SC2034  # for the scripts
declare -ra \
	BUILD_PACKAGES=(build-essential bison flex perl pkg-config bzip2 patch curl ca-certificates ccache
		libreadline-dev zlib1g-dev libicu-dev liburing-dev liblz4-dev libaio-dev libipc-run-perl) \
	EXTENSION_PACKAGES=(gcc make libc6-dev libaio-dev libssl-dev libicu-dev libkrb5-dev) \
	DEB_PACKAGES=(build-essential debhelper procps libaio-dev libssl-dev libicu-dev libkrb5-dev) \
	FULL_SERVER_PACKAGES=(libssl-dev liblz4-dev libzstd-dev libxml2-dev uuid-dev libsystemd-dev) \
	LINT_PACKAGES=(clang-tidy libperl-critic-perl shellcheck yamllint mypy python3-psycopg python3-venv python3-typeshed libfuse3-dev libseccomp-dev) \
	TEST_PACKAGES=(git unzip strace xfsprogs e2fsprogs meson ninja-build prometheus-sql-exporter python3-yaml pgbadger libseccomp-dev) \
	BENCH_PACKAGES=(python3 python3-psycopg python3-matplotlib fio libfuse3-dev e2fsprogs xfsprogs mount valgrind libseccomp-dev)

# Install those of the packages named that are missing.
need_packages() {
	local package missing=()
	if ! command -v dpkg-query >/dev/null; then
		say "This is not Debian; assuming that the equivalents of these are installed: $*"
		return
	fi
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	can_be_root || die "packages are missing, and this account cannot use sudo; have root run:
	apt-get install --no-install-recommends ${missing[*]}"
	step "Installing ${missing[*]}" install_packages "${missing[@]}"
}

install_packages() {
	# One unreachable third-party source fails the update, yet does no harm.
	as_root apt-get update || true
	# Another script, or an unattended upgrade, may hold dpkg's lock.
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y --no-install-recommends "$@"
}
