# shellcheck shell=bash
# Building Debian packages, in /build of a throwaway root or on this machine.

# shellcheck source=scripts/lib/root.sh
source "$PROJECT/scripts/lib/root.sh"

# The suite whose source package is used, unless the target has a newer one.
SOURCE_SUITE=forky
# The oldest suite whose postgresql-common can build and run PostgreSQL 18.
COMMON_SUITE=trixie

# prepare_build_root SUITE MIRROR
prepare_build_root() {
	bootstrap_root "$1" "$2"
	in_root apt-get install -y build-essential ccache fakeroot
	mkdir "$ROOT/build"
}

# prepare_for_server SUITE MIRROR
prepare_for_server() {
	printf 'deb-src %s %s main\n' "$2" "$1" "$2" "$SOURCE_SUITE" | uniq >>"$ROOT/etc/apt/sources.list"
	in_root apt-get update --error-on=any
	[[ -n $(in_root apt-cache search --names-only '^postgresql-common-dev$') ]] || borrow_postgresql_common "$2"
}

# Its packages are only scripts, so they run on an older suite as they are.  The
# target needs them too, so they stay in /build with the results.
borrow_postgresql_common() {
	local list=$ROOT/etc/apt/sources.list.d/common.list
	echo "deb $1 $COMMON_SUITE main" >"$list"
	in_root apt-get update --error-on=any
	in_root env -C /build apt-get download -t "$COMMON_SUITE" postgresql-{common,common-dev,client-common}
	rm "$list"
	install_built 'postgresql-*common*'
}

# install_built PATTERN...: install these of the packages in /build.
install_built() {
	local pattern files=()
	for pattern; do
		mapfile -t -O "${#files[@]}" files < <(find "$ROOT/build" -maxdepth 1 -name "${pattern}_*.deb" -printf '/build/%f\n')
	done
	in_root apt-get install -y "${files[@]}"
}

# unpack_server_package [DSC]: into /build/server.
unpack_server_package() {
	local file
	mkdir "$ROOT/source"
	if [[ -n $1 ]]; then
		cp "$1" "$ROOT/source"
		while read -r file; do
			cp "$(dirname "$1")/${file##*/}" "$ROOT/source"
		done < <(awk '/^[^ ]/ { listed = $1 == "Files:" } listed && NF == 3 { print $3 }' "$1")
	else
		in_root env -C /source apt-get source --download-only postgresql-18
	fi
	in_root sh -c 'dpkg-source --no-copy -x /source/*.dsc /build/server'
}

# ported_majors MAJOR...: print those that the extension can be built for, and fail if there is none.
ported_majors() {
	local major ported=() others=()
	for major; do
		if grep -qxF "$major" "$PROJECT/packaging/debian/pgversions"; then ported+=("$major"); else others+=("$major"); fi
	done
	((${#ported[@]})) || die "bulk_io_elevator needs PostgreSQL 15 to 18, and has not been ported to ${others[*]}"
	((${#others[@]} == 0)) || say "Leaving out PostgreSQL ${others[*]}, to which bulk_io_elevator has not been ported."
	echo "${ported[*]}"
}

# The versions whose server headers this machine has.
installed_majors() {
	dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed postgresql-server-dev-\([0-9.]*\)$/\1/p' | sort -V
}

# unpack_extension_package FOLDER VERSION SUITE TEXT
unpack_extension_package() {
	copy_project "$1"
	cp -r "$PROJECT/packaging/debian" "$1"
	touch "$1/debian/changelog"
	add_changelog_entry "$1" bulk-io-elevator "${@:2}"
}

# pin_patched_server FOLDER: make that source's package keep the patched server installed.
pin_patched_server() {
	echo 'debian/bulk-io-elevator.pref etc/apt/preferences.d' >"$1/debian/install"
	# Otherwise pg_buildext may ask for a newer minor release than the one that was just built.
	touch "$1/debian/minor_versions"
	cat >>"$1/debian/control.in" <<-TEXT
		 .
		 This build is for a server with core-hook.patch, so it also keeps apt from
		 replacing that server with an unpatched one.
	TEXT
}

# build_extension_in_root MAJOR
build_extension_in_root() {
	in_root apt-get satisfy -y 'postgresql-common-dev | postgresql-common (<< 269)'
	in_root env -C /build/extension PG_SUPPORTED_VERSIONS="$1" pg_buildext updatecontrol
	build_package extension PG_SUPPORTED_VERSIONS="$1"
}

# build_extension_here FOLDER MAJORS: the packages go beside the folder.
build_extension_here() {
	env -C "$1" PG_SUPPORTED_VERSIONS="$2" pg_buildext updatecontrol
	env -C "$1" PG_SUPPORTED_VERSIONS="$2" dpkg-buildpackage --build=binary --no-sign --jobs-force="$JOBS"
}

# deliver_packages FROM TO: they belong to the owner of the folder, who may have used sudo.
deliver_packages() {
	install -m 644 "$1"/*.deb "$2"
	((EUID != 0)) || chown --reference="$2" "$2"/*.deb
	say "The packages are in $2; docs/install.md says which to install."
}

# add_changelog_entry FOLDER SOURCE VERSION SUITE TEXT
add_changelog_entry() {
	local file=$1/debian/changelog
	printf '%s (%s) %s; urgency=medium\n\n  * %s\n\n -- Local build <root@localhost>  %s\n\n' \
		"${@:2}" "$(date -R)" | cat - "$file" >"$file.new"
	mv "$file.new" "$file"
}

# build_package FOLDER [VARIABLE=VALUE...]
build_package() {
	local profiles=${DEB_BUILD_PROFILES:-} options=${DEB_BUILD_OPTIONS-nocheck}
	[[ " $options " != *' nocheck '* ]] || profiles+=' nocheck'
	in_root env DEB_BUILD_PROFILES="$profiles" apt-get build-dep -y "/build/$1"
	# Not as root, whom PostgreSQL's tests refuse.
	in_root chown -R nobody /build /ccache
	in_root setpriv --reuid nobody --regid nogroup --clear-groups \
		env -C "/build/$1" HOME=/build CCACHE_DIR=/ccache CCACHE_COMPILERCHECK=content \
		DEB_BUILD_PROFILES="$profiles" DEB_BUILD_OPTIONS="$options" "${@:2}" \
		dpkg-buildpackage --build=binary --no-sign --jobs-force="$JOBS"
}
