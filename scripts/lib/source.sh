# shellcheck shell=bash
# Finding, fetching and unpacking PostgreSQL's source.

# Print the path of a PostgreSQL 18 tarball or tree: the user's, else the
# newest in the cache, else a new download.
find_source() {
	if [[ -n ${BULK_IO_SOURCE:-} ]]; then
		[[ -e $BULK_IO_SOURCE ]] || die "PostgreSQL source \"$BULK_IO_SOURCE\" does not exist"
		realpath "$BULK_IO_SOURCE"
		return
	fi
	mkdir -p "$CACHE/source"
	if [[ -z $(newest_cached_source) ]]; then
		if [[ -z ${BULK_IO_DOWNLOAD_URL:-} && -n $(debian_mirror) ]]; then
			step "Fetching Debian's source package postgresql-18" fetch_from_debian
		else
			step "Downloading PostgreSQL" fetch_from_postgresql
		fi
	fi
	newest_cached_source
}

newest_cached_source() {
	find "$CACHE/source" -maxdepth 1 -name 'postgresql-18.*.tar.*' | sort -V | tail -n 1
}

debian_suite() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

debian_mirror() {
	command -v apt-get >/dev/null || return 0
	# Without downloaded lists apt knows no labels, so go by the suite's name.
	# shellcheck disable=SC2016  # apt expands these
	apt-get indextargets --no-release-info --format '$(RELEASE) $(COMPONENT) $(REPO_URI)' |
		awk -v suite="$(debian_suite)" \
			'($1 == suite || $1 ~ /^(stable|testing|unstable|sid)$/) && $2 == "main" && !found {
				print $3; found = 1 }'
}

# Uses a private sources list and state, so the machine's apt is untouched.
fetch_from_debian() {
	local state suite tarball options
	state=$(mktemp -d "$CACHE/source/apt.XXXXXX")
	mkdir -p "$state/lists/partial" "$state/cache"
	options=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-
		-o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state/cache")
	for suite in forky sid; do
		echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
			"$(debian_mirror) $suite main" >"$state/sources.list"
		if (cd "$state" && apt-get "${options[@]}" update &&
			apt-get "${options[@]}" source --download-only postgresql-18); then
			tarball=$(basename "$state"/postgresql-18_18.*.orig.tar.bz2 .orig.tar.bz2)
			mv "$state/$tarball.orig.tar.bz2" "$CACHE/source/postgresql-${tarball#*_}.tar.bz2"
			rm -rf "$state"
			return
		fi
	done
	rm -rf "$state"
	say "apt has no postgresql-18 source; trying the PostgreSQL project's download"
	fetch_from_postgresql
}

fetch_from_postgresql() {
	local url=${BULK_IO_DOWNLOAD_URL:-https://ftp.postgresql.org/pub/source/v18.6/postgresql-18.6.tar.bz2}
	local partial=$CACHE/source/download.$$ expected
	[[ ${url##*/} == postgresql-18.*.tar.* ]] || die "$url does not name a PostgreSQL 18 tarball"
	expected=$(curl -fsSL "$url.sha256")
	curl -fsSL -o "$partial" "$url"
	if [[ $(sha256sum <"$partial") != "${expected%% *} "* ]]; then
		rm -f "$partial"
		die "$url does not match its checksum"
	fi
	mv "$partial" "$CACHE/source/${url##*/}"
}

hash_source() {
	if [[ -d $1 ]]; then
		(cd "$1" && find . -name .git -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum)
	else
		cat "$1"
	fi | sha256sum
}

# unpack_source SOURCE FOLDER: a tree is copied, never changed.
unpack_source() {
	mkdir -p "$2"
	if [[ -d $1 ]]; then
		tar -C "$1" --exclude .git -cf - . | tar -C "$2" --no-same-owner -xf -
	else
		tar -C "$2" --no-same-owner --strip-components 1 -xf "$1"
	fi
	grep -qs "^PACKAGE_VERSION='18\." "$2/configure" ||
		die "\"$1\" is not the source of PostgreSQL 18; name an 18.x tarball or tree"
}
