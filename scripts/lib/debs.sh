# shellcheck shell=bash
# Building Debian packages in /build of a throwaway root.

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

unpack_extension_package() {
	local folder=$ROOT/build/extension
	copy_project "$folder"
	cp -r "$PROJECT/packaging/debian" "$folder"
	touch "$folder/debian/changelog"
}

# adapt_to_stock_server MAJOR: there is no patched server for apt to keep.
adapt_to_stock_server() (
	cd "$ROOT/build/extension/debian" || exit
	rm install bulk-io-elevator.pref
	sed -i -E -e "s,(postgresql[-a-z/]*)18,\1$1,g" -e '/^ \.$/,$d' control rules
)

# add_changelog_entry FOLDER SOURCE VERSION SUITE TEXT
add_changelog_entry() {
	local file=$ROOT/build/$1/debian/changelog
	printf '%s (%s) %s; urgency=medium\n\n  * %s\n\n -- Local build <root@localhost>  %s\n\n' \
		"${@:2}" "$(date -R)" | cat - "$file" >"$file.new"
	mv "$file.new" "$file"
}

# build_package FOLDER
build_package() {
	local profiles=${DEB_BUILD_PROFILES:-} options=${DEB_BUILD_OPTIONS-nocheck}
	[[ " $options " != *' nocheck '* ]] || profiles+=' nocheck'
	in_root env DEB_BUILD_PROFILES="$profiles" apt-get build-dep -y "/build/$1"
	# Not as root, whom PostgreSQL's tests refuse.
	in_root chown -R nobody /build /ccache
	in_root setpriv --reuid nobody --regid nogroup --clear-groups \
		env -C "/build/$1" HOME=/build CCACHE_DIR=/ccache CCACHE_COMPILERCHECK=content \
		DEB_BUILD_PROFILES="$profiles" DEB_BUILD_OPTIONS="$options" \
		dpkg-buildpackage --build=binary --no-sign --jobs-force="$JOBS"
}
