# shellcheck shell=bash
# The tests' surroundings: private servers with the extension, and the runners.

# shellcheck source=scripts/lib/pgvector.sh
source "$PROJECT/scripts/lib/pgvector.sh"

PATRONI_VERSION=4.0.6

# The commit of each earlier release.
declare -A RELEASES=([1.0]=4983b39 [1.1]=0076412)

# The unpatched servers that t/unpatched runs on.
read -ra MAJORS <<<"${BULK_IO_MAJORS:-15 16 17 18}"

SLOW_TESTS='yielding|.*_limit|costly_wal|shortages|sync_requests|drain|pacing|advice|building|worker|figures|faults|page_cache|dirty_files|tasks|properties|wal_files|early_writeback|crash_.*'

# prepare_tests FLAVOR: stage a server of each variant, and tell the tests where
# they are.
prepare_tests() {
	local patched stock stagger libraries
	mapfile -t libraries < <(debian_libraries "$(distribution_major)")
	need_packages "${BUILD_PACKAGES[@]}" "${FULL_SERVER_PACKAGES[@]}" "${LINT_PACKAGES[@]}" "${TEST_PACKAGES[@]}" \
		"${BENCH_PACKAGES[@]}" "${EXTENSION_PACKAGES[@]}" "${libraries[@]}"
	patched=$(build_server "$1" patched)
	stagger=$(build_server "$1" stagger)
	stock=$(build_server "$1" stock)

	# PostgreSQL frees little at exit, and its stack depth check needs the real stack.
	export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:detect_stack_use_after_return=0:verify_asan_link_order=0
	export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1

	make_work_folder
	provide_pgvector
	stage "$patched" "$WORK/patched" COPT=-Werror
	stage "$stagger" "$WORK/stagger" COPT=-Werror
	stage "$stock" "$WORK/stock" COPT=-Werror

	export PATH=$WORK/patched/pg/bin:$PATH LC_ALL=C
	export BULK_IO_SKIPPED=$WORK/skipped BULK_IO_TREE=$patched/tree BULK_IO_STOCK=${BULK_IO_STOCK:-$WORK/stock/pg} BULK_IO_USER=$SERVER_USER
	export BULK_IO_STAGGER=$WORK/stagger/pg BULK_IO_STAGGER_TREE=$stagger/tree
	export BULK_IO_STOCK_18=$BULK_IO_STOCK
	export PERL5LIB=$WORK/patched/src/t/lib:$patched/tree/src/test/perl
	export PG_REGRESS=$patched/tree/src/test/regress/pg_regress
	export TESTDATADIR=$WORK/data TESTLOGDIR=$WORK/log PG_TEST_PORT_DIR=$WORK/ports
	export BULK_IO_SHARED=$WORK/shared
	cd "$WORK/patched/src" || exit
	as_server_user mkdir "$TESTDATADIR" "$TESTLOGDIR" "$BULK_IO_SHARED"
}

note_skipped() {
	say "SKIPPED $1"
	echo "$1" >>"$WORK/skipped"
}

# Print what was skipped, a line for each: by us, by whole TAP files, and by single checks.
list_skipped() {
	{
		[[ ! -e $WORK/skipped ]] || cat "$WORK/skipped"
		find "$TESTLOGDIR" -maxdepth 2 -name 'regress_log_*' -not -path '*/recovery_*/*' -not -path '*/mutant_*/*' -exec grep -HiE '(ok [0-9]+|1\.\.0) # skip' {} + |
			sed -E 's|^[^:]*regress_log_([^:]*):.* # skip |\1: |I' || true
	} | sort -u
}

# need_major MAJOR: stage that server, once, and export BULK_IO_STOCK_<MAJOR>.
need_major() {
	local server name=BULK_IO_STOCK_$1
	[[ -z ${!name:-} ]] || return 0
	if ! has_packaged_server "$1"; then
		note_skipped "PostgreSQL $1: apt lacks it, and micromamba is not installed"
		return 1
	fi
	server=$(packaged_server "$1") || exit
	stage "$server" "$WORK/stock-$1" COPT=-Werror
	export "$name=$WORK/stock-$1/pg"
}

# run_prove RUNNER FILE...: a test waits for about half of its time, so two run on each
# core.  The slow ones start first, or the cores would idle at the end while they ran.
run_prove() {
	local file slow=() others=()
	for file in "${@:2}"; do
		if [[ $file =~ /($SLOW_TESTS)\.pl$ ]]; then slow+=("$file"); else others+=("$file"); fi
	done
	"$1" prove --timer --jobs $((2 * JOBS)) "${slow[@]}" "${others[@]}"
}

# run_unpatched FILE...: on each version in turn, with logs and clusters of its own.
run_unpatched() {
	local major name status=0
	for major in "${MAJORS[@]}"; do
		need_major "$major" || continue
		say "-- PostgreSQL $major"
		name=BULK_IO_STOCK_$major
		as_server_user mkdir -p "$TESTDATADIR/$major"
		BULK_IO_STOCK=${!name} TESTDATADIR=$TESTDATADIR/$major TESTLOGDIR=$TESTLOGDIR/$major \
			run_prove as_server_user "$@" || status=1
	done
	return $status
}

run_regress() {
	echo "shared_preload_libraries = 'bulk_io_elevator'" >"$WORK/regress.conf"
	as_server_user make -s installcheck PG_CONFIG=pg_config \
		EXTRA_REGRESS_OPTS="--temp-instance=$WORK/regress --temp-config=$WORK/regress.conf --outputdir=$TESTLOGDIR" &&
		return
	cat "$TESTLOGDIR/regression.diffs"
	return 1
}

# run_demo_with OPTION...: the latencies are drawn and the load is named, or the demo says why
# not.  Then writes are combined, and the prompt finds a row for stock and for each elevator.
run_demo_with() {
	local output status=0
	output=$(echo "SELECT 'rows: ' || count(DISTINCT elevator) FROM bulk_io_checkpoints" |
		TMPDIR=$WORK "$PROJECT/scripts/demo" --psql "$@" 2>&1) || status=$?
	echo "$output"
	((status == 0)) || return
	if [[ $output == *'Leaving out'* || $output == *SKIPPED* ]]; then
		note_skipped "the demo's comparison of latencies: it needs a simulated volume"
	else
		[[ $output == *'slowest transaction'*'####'*'Without the extension:'*'| big'*'With the extension:'* ]] || return
	fi
	[[ $output =~ \ tablespace_rr\ \|\ 24000\ \|\ +[0-9]{3}\ .*rows:\ 5 ]]
}

run_demo() {
	run_demo_with || return
	[[ -z $BULK_IO_LONG ]] || run_demo_with --flavor assert
}

install_patroni() {
	/usr/bin/python3 -m venv "$1"
	"$1/bin/pip" install "patroni[raft,psycopg2-binary]==$PATRONI_VERSION"
}

need_patroni() {
	export BULK_IO_PATRONI=$CACHE/patroni-$PATRONI_VERSION
	[[ -x $BULK_IO_PATRONI/bin/patroni ]] || step "Installing Patroni" install_patroni "$BULK_IO_PATRONI"
}

# fetch_program PACKAGE PROGRAM: only unpacked, since these packages would start a service.
fetch_program() (
	scratch=$(mktemp -d) || exit
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch" || exit
	package=$1
	# Newer releases of Debian give promtool a package of its own.
	with_fresh_lists "$CACHE/apt" apt-cache depends "$package" | grep -q "Depends: $2\$" && package=$2
	with_fresh_lists "$CACHE/apt" apt-get download "$package" && dpkg-deb --extract ./*.deb . && install "usr/bin/$2" "$CACHE/$2"
)

# It goes into the tests' copy of the distribution's server, whose prefix is exported.
need_repack() {
	local major copy package
	major=$(distribution_major)
	copy=BULK_IO_STOCK_$major package=postgresql-$major-repack
	need_major "$major" || return 0
	(cd "$WORK" && with_fresh_lists "$CACHE/apt" apt-get download "$package" && dpkg-deb --extract "$package"_*.deb "${!copy}") >&2
	export BULK_IO_REPACK=${!copy}
}

# need_program VARIABLE PACKAGE [PROGRAM]: export the path of a private copy.
need_program() {
	local program=${3:-$2}
	export "$1=$CACHE/$program"
	[[ -x $CACHE/$program ]] || step "Fetching $program" fetch_program "$2" "$program"
}

# need_release: stage each release as it was in VERSION/old, and today's library
# on its server in VERSION/new.
need_release() {
	local server source version folder=$WORK/releases
	for version in "${!RELEASES[@]}"; do
		git -C "$PROJECT" cat-file -e "${RELEASES[$version]}^{commit}" || return 0
		source=$folder/$version/source
		export_commit "${RELEASES[$version]}" "$source"
		chmod a+rx "$folder" "$folder/$version"
		server=$(PROJECT=$source build_server assert stagger) || exit
		PROJECT=$source stage "$server" "$folder/$version/old"
		stage "$server" "$folder/$version/new" COPT=-Werror
	done
	export BULK_IO_RELEASES=$folder
}

# run_tap FILE|FOLDER
run_tap() {
	local major files=("$1") runner='as_server_user'
	[[ -f $1 ]] || files=("$1"/*.pl)
	[[ $1 != t ]] || files=(t/{checkpoints,backends,settings,statistics,project,unit}/*.pl)
	if [[ $1 == t/unpatched* ]]; then
		run_unpatched "${files[@]}"
		return
	fi
	if [[ ${files[*]} =~ t/(power|long)/unpatched ]]; then
		for major in "${MAJORS[@]}"; do need_major "$major" || true; done
	fi
	[[ ${files[*]} != *alerts.pl* ]] || need_program BULK_IO_PROMTOOL prometheus promtool
	if [[ ${files[*]} == *t/long/monitoring* ]]; then
		need_program BULK_IO_PROMETHEUS prometheus
		need_program BULK_IO_POSTGRES_EXPORTER prometheus-postgres-exporter
	fi
	[[ ${files[*]} != *t/long/bulk_tools* ]] || need_repack
	[[ ${files[*]} != *t/long/patroni* ]] || need_patroni
	[[ ${files[*]} != *t/long/promises* ]] || need_release
	# These start with the caller's rights, to mount, and give them up themselves.
	[[ $1 != t/power* && $1 != t/packages* ]] || runner='command'
	run_prove "$runner" "${files[@]}"
}

save_logs() {
	local folder
	folder=$(mktemp -d "${TMPDIR:-/var/tmp}/bulk_io_logs.XXXXXX")
	cp -r "$TESTLOGDIR/." "$folder"
	say "The tests' logs are in $folder"
}
