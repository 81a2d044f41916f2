# shellcheck shell=bash
# Private copies of the servers that people install: Debian's, and conda-forge's.
# They are unpacked into the cache, so no PostgreSQL of this machine is touched.

# with_fresh_lists FOLDER COMMAND ARGUMENT...: an apt command that keeps its lists there.
with_fresh_lists() {
	local options=(-o "Dir::State::lists=$1/lists" -o "Dir::Cache=$1/cache" -o Acquire::Languages=none)
	if [[ ! -d $1/lists ]]; then
		mkdir -p "$1/lists/partial" "$1/cache"
		# One unreachable third-party source fails the update, yet does no harm.
		apt-get "${options[@]}" update >&2 || true
	fi
	"$2" "${options[@]}" "${@:3}"
}

# From the output of "apt-cache depends postgresql".
major_depended_on() { sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p'; }

# The major version that "apt install postgresql" gives.
distribution_major() { with_fresh_lists "$CACHE/apt" apt-cache depends postgresql 2>/dev/null | major_depended_on; }

# unpack_from_debian MAJOR FOLDER
unpack_from_debian() {
	local file
	mkdir -p "$2/debs"
	(cd "$2/debs" && with_fresh_lists "$CACHE/apt" apt-get download postgresql{,-client,-server-dev}-"$1") || return
	for file in "$2"/debs/*.deb; do dpkg-deb --extract "$file" "$2/install" || return; done
	ln -s "usr/lib/postgresql/$1/bin" "$2/install/bin"
	# JIT would need LLVM, which is larger than all the rest.
	rm -rf "$2/debs" "$2/install/usr/lib/postgresql/$1/lib/"{llvmjit*,bitcode}
}

# debian_libraries MAJOR: the packages that such a copy needs in order to run.
debian_libraries() {
	with_fresh_lists "$CACHE/apt" apt-cache depends postgresql{,-client}-"$1" 2>/dev/null |
		sed -n 's/^ *Depends: \(lib.*\)/\1/p' | grep -v llvm | sort -u
}

# A conda-forge server runs only where it was installed, so the cache keeps its packages.
# With a home of its own, an environment stays off the user's list of them.
conda_in() { HOME=$1 MAMBA_ROOT_PREFIX=$1/root micromamba "${@:2}"; }

# unpack_from_conda MAJOR FOLDER
unpack_from_conda() {
	mkdir -p "$2"
	conda_in "$2" create --yes --prefix "$2/trial" --override-channels --channel conda-forge "postgresql=$1" || return
	conda_in "$2" env export --explicit --prefix "$2/trial" >"$2/packages.txt" || return
	rm -rf "$2/trial"
}

# place_server SERVER PREFIX [MICROMAMBA OPTION...]: install a cached server, built or packaged, in a new prefix.
place_server() {
	if [[ -d $1/install ]]; then
		cp -a "$1/install" "$2"
		return
	fi
	conda_in "$1" create --yes --offline --always-copy --prefix "$2" --file "$1/packages.txt" "${@:3}" || return
	# It was built with a compiler, and for a C library, that are not here.
	sed -i 's/^CC = .*/CC = gcc/; s/ -Wmissing-variable-declarations//' "$2/lib/pgxs/src/Makefile.global"
	echo '#include <locale.h>' >"$2/include/server/xlocale.h"
}

# has_packaged_server MAJOR
has_packaged_server() { command -v micromamba >/dev/null || [[ $(distribution_major) == "$1" ]]; }

# packaged_server MAJOR: print its folder in the cache, for place_server.
packaged_server() {
	local major=$1 origin=conda folder libraries=()
	if [[ $(distribution_major) == "$major" ]]; then
		origin=debian
		mapfile -t libraries < <(debian_libraries "$major")
	fi
	has_packaged_server "$major" || die "apt has no PostgreSQL $major; install micromamba, to get conda-forge's"
	need_packages "${EXTENSION_PACKAGES[@]}" "${libraries[@]}"

	folder=$CACHE/server/$origin-$major
	mkdir -p "$CACHE/server"
	(
		flock 9
		[[ -e $folder/complete ]] && exit
		rm -rf "$folder"
		step "Fetching PostgreSQL $major ($origin)" "unpack_from_$origin" "$major" "$folder"
		touch "$folder/complete"
	) 9>"$folder.lock" >&2
	echo "$folder"
}
