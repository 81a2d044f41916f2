# shellcheck shell=bash
# Messages, progress, the cache, scratch folders and the server's account.

set -euo pipefail
shopt -s inherit_errexit
umask 022

PROJECT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
JOBS=$(nproc)
export PROJECT JOBS

# A server cannot run as root, and other accounts cannot read root's home.
if ((EUID == 0)); then
	CACHE=${BULK_IO_CACHE:-/var/cache/bulk_io_elevator}
	SERVER_USER=${BULK_IO_USER:-nobody}
else
	CACHE=${BULK_IO_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/bulk_io_elevator}
	SERVER_USER=$(id -un)
fi
CACHE=$(realpath -m "$CACHE")

# The caller's connection settings must not lead to a cluster of theirs.
unset "${!PGHOST@}" PGPORT PGDATA PGUSER PGDATABASE PGSERVICE PGOPTIONS

say() { printf '%s\n' "$*" >&2; }

die() {
	say "${0##*/}: error: $*"
	exit 1
}

# Print the calling script's opening comment.
usage() { sed -n '2,/^$/s/^# \{0,1\}//p' "$0"; }

# need_value "$@": fail unless the option in $1 is followed by a value.
need_value() { (($# >= 2)) || die "option $1 needs a value"; }

need_empty_folder() {
	[[ ! -e $1 || (-d $1 && -z $(ls -A "$1")) ]] || die "\"$1\" is in use; name a new or empty folder"
}

# The first version in META.json is the distribution's.
project_version() { awk -F '"' '$2 == "version" { print $4; exit }' "$PROJECT/META.json"; }

last_line() { tail -n 1 "$1" | tr -cd '[:print:]' | cut -c 1-100; }

# step TITLE COMMAND...: run quietly, showing now and then how far it is; on
# failure, show the end of the output.  STEP_PROGRESS may name a function that
# tells how far.
step() {
	local title=$1 log pid start=$SECONDS shown=$SECONDS
	shift
	log=$(mktemp)
	say "$title ..."
	"$@" >"$log" 2>&1 </dev/null &
	pid=$! RUNNING_STEP=$!
	while kill -0 "$pid" 2>/dev/null; do
		sleep 0.1
		if ((SECONDS - shown >= 20)); then
			shown=$SECONDS
			say "  $((SECONDS - start)) s: $("${STEP_PROGRESS:-last_line}" "$log")"
		fi
	done
	RUNNING_STEP=''
	if ! wait "$pid"; then
		tail -n 40 "$log" >&2
		die "$title failed; the whole output is in $log"
	fi
	rm -f "$log"
}

# sudo asks for its password here, in the foreground.
can_be_root() { ((EUID == 0)) || { command -v sudo >/dev/null && sudo true; }; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

as_server_user() {
	if ((EUID == 0)); then
		setpriv --reuid "$SERVER_USER" --regid "$(id -g "$SERVER_USER")" --clear-groups \
			env HOME="$WORK" USER="$SERVER_USER" LOGNAME="$SERVER_USER" "$@"
	else
		"$@"
	fi
}

# Debian's modules are installed for Debian's interpreter only.
# Python would otherwise prefer a "bench" in the current folder, such as another checkout's.
run_bench() { PYTHONSAFEPATH=1 PYTHONPATH=$PROJECT "${BULK_IO_PYTHON:-/usr/bin/python3}" -B -m bench "$@"; }

# Set WORK to a new folder that the server's account owns.  On exit, servers
# that still run from it are stopped and, unless KEEP_WORK is set, it goes.
make_work_folder() {
	WORK=$(mktemp -d "${TMPDIR:-/var/tmp}/bulk_io.XXXXXX")
	chown "$SERVER_USER" "$WORK"
	trap remove_work_folder EXIT
	trap 'exit 130' INT TERM HUP
}

# end_processes PID: it and its descendants.
end_processes() {
	local child children
	mapfile -t children < <(pgrep -P "$1")
	kill -KILL "$1" 2>/dev/null || true
	for child in "${children[@]}"; do end_processes "$child"; done
}

remove_work_folder() {
	local file pid
	# A step runs in the background, where Ctrl-C does not reach it.
	[[ -z ${RUNNING_STEP:-} ]] || end_processes "$RUNNING_STEP"
	while IFS= read -r -d '' file; do
		pid=$(head -n 1 "$file")
		# A stale file may name a process that is not ours.
		if [[ /proc/$pid/cwd -ef ${file%/*} ]] && kill -QUIT "$pid"; then
			timeout 20 tail -s 0.1 --pid "$pid" -f /dev/null || true
		fi
	done < <(find "$WORK" -xdev -name postmaster.pid -print0)
	if [[ -n ${KEEP_WORK:-} ]]; then
		say "Logs are in $WORK"
	else
		rm -rf --one-file-system "$WORK"
	fi
}
