# shellcheck shell=bash
# Building servers into the cache, and the extension against a copy of one.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/lib/packages.sh
source "$PROJECT/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/packaged.sh
source "$PROJECT/scripts/lib/packaged.sh"
# shellcheck source=scripts/lib/source.sh
source "$PROJECT/scripts/lib/source.sh"

# Servers that differ by a patch share most of their objects.
export CCACHE_DIR=$CACHE/ccache CCACHE_NOHASHDIR=1
COMPILER_PATH_WITH_CACHE=/usr/lib/ccache:$PATH

# patches_for stock|patched|stagger: print the variant's patches, in order.
patches_for() {
	[[ $1 == stock ]] || echo "$PROJECT/core-hook.patch"
	[[ $1 != stagger ]] || echo "$PROJECT/core-stagger.patch"
}

# build_server release|assert|sanitize VARIANT: print the cached build's folder,
# which holds "tree" and "install".
build_server() {
	local flavor=$1 variant=$2 source key folder
	local options=(--enable-debug --enable-tap-tests --with-liburing) patches=()
	case $flavor in
	release) options+=(--with-lz4 CFLAGS=-O2) ;;
	assert) options+=(--enable-cassert --enable-injection-points CFLAGS=-O1) ;;
	sanitize)
		options+=(--enable-cassert --enable-injection-points 'LDFLAGS=-fsanitize=address,undefined'
			'CFLAGS=-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all')
		;;
	*) die "unknown flavor \"$flavor\"; use release, assert or sanitize" ;;
	esac
	mapfile -t patches < <(patches_for "$variant")

	need_packages "${BUILD_PACKAGES[@]}"
	source=$(find_source)
	key=$({ hash_source "$source" && cat /dev/null "${patches[@]}" && echo "${options[@]}"; } | sha256sum)
	folder=$CACHE/server/$flavor-$variant-${key:0:12}
	mkdir -p "$CACHE/server"
	(
		flock 9
		[[ -e $folder/complete ]] && exit
		rm -rf "$folder"
		unpack_source "$source" "$folder/tree"
		cd "$folder/tree"
		apply_patches "${patches[@]}"
		# shellcheck disable=SC2030  # meant for this subshell only
		export PATH=$COMPILER_PATH_WITH_CACHE CCACHE_BASEDIR=$PWD ASAN_OPTIONS=detect_leaks=0
		# As an argument the prefix would enter pg_config.h, and ccache would have to preprocess every file.
		printf 'prefix=%q\n' "$folder/install" >prefix.site
		CONFIG_SITE=./prefix.site step "Configuring PostgreSQL ($flavor, $variant)" ./configure "${options[@]}"
		STEP_PROGRESS=count_compiled step "Compiling PostgreSQL (about 6 minutes on 2 cores, once)" compile_server "$flavor"
		touch "$folder/complete"
	) 9>"$folder.lock" >&2
	echo "$folder"
}

apply_patches() {
	local file
	for file; do
		patch -p1 --fuzz=0 --forward --batch --silent <"$file" ||
			die "${file##*/} does not apply; name an unpatched PostgreSQL 18 tarball or tree"
	done
}

# A few of the sources are for other systems or options, hence the "about".
count_compiled() {
	find contrib src -path src/test -prune -o -name '*.[co]' -print | awk '
		{ kind = substr($0, length); sub(/.$/, ""); seen[$0] = seen[$0] kind }
		END { for (name in seen) if (seen[name] ~ /c/) { all++; done += seen[name] ~ /o/ }
		      printf "%d of about %d files compiled", done, all }'
}

compile_server() {
	unset MAKEFLAGS MAKELEVEL
	make clean # the user's tree may hold objects built with other options
	make -j"$JOBS" install-world-bin
	[[ $1 == release ]] || make -C src/test/modules/injection_points install
}

copy_project() {
	mkdir -p "$1"
	tar -C "$PROJECT" --exclude .git --exclude '*.o' --exclude '*.so' --exclude tmp_check -cf - . |
		tar -C "$1" --no-same-owner -xf -
	chmod -R a+rX "$1"
}

# export_commit COMMIT FOLDER: the project as it was then.
export_commit() {
	git -C "$PROJECT" cat-file -e "$1^{commit}" 2>/dev/null || die "there is no commit \"$1\""
	mkdir -p "$2"
	git -C "$PROJECT" archive "$1" | tar -C "$2" -xf -
}

# refuse_calls CALL[,CALL...]: in all that is run from here on, these system calls
# fail as on a kernel that lacks them.  Needs the work folder.
refuse_calls() {
	cc -shared -fPIC -o "$WORK/confine.so" "$PROJECT/t/faults/confine.c" -lseccomp
	chmod a+r "$WORK/confine.so"
	export LD_PRELOAD=$WORK/confine.so BULK_IO_FILTER="ENOSYS only ${1//,/ }"
}

# stage SERVER FOLDER [MAKE ARGUMENT...]: FOLDER/pg becomes a copy of the server
# with the extension installed, and FOLDER/src the project that it came from.
stage() {
	local server=$1 folder=$2
	shift 2
	copy_project "$folder/src"
	step "Copying the server" place_server "$server" "$folder/pg"
	# A packaged server was built for a folder that may hold this machine's own.
	[[ $("$folder/pg/bin/pg_config" --pkglibdir) == "$(realpath "$folder")"/* ]] || die "the server in $server cannot be moved"
	PATH=$COMPILER_PATH_WITH_CACHE CCACHE_BASEDIR=$folder step "Building the extension" \
		make -s -C "$folder/src" -j"$JOBS" PG_CONFIG="$folder/pg/bin/pg_config" with_llvm=no "$@" install
	chown -R "$SERVER_USER" "$folder"
	as_server_user "$folder/pg/bin/psql" --version >/dev/null ||
		die "account $SERVER_USER cannot run the server; set BULK_IO_CACHE and TMPDIR to folders that it can read"
}
