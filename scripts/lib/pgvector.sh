# shellcheck shell=bash
# conda-forge's pgvector: an extension compiled against an unpatched server.

PGVECTOR_VERSION=0.8.1

# Export BULK_IO_PGVECTOR, a folder with vector.so and extension/, or else
# BULK_IO_NO_PGVECTOR, the reason why there is none.
provide_pgvector() {
	local folder=$CACHE/pgvector-$PGVECTOR_VERSION
	if [[ -d $folder ]]; then
		export BULK_IO_PGVECTOR=$folder
	elif ! command -v micromamba >/dev/null; then
		export BULK_IO_NO_PGVECTOR='micromamba, which fetches it from conda-forge, is not installed'
	elif (step "Fetching pgvector" fetch_pgvector "$folder"); then
		export BULK_IO_PGVECTOR=$folder
	else
		export BULK_IO_NO_PGVECTOR='micromamba could not fetch it from conda-forge'
	fi
}

# The folder appears whole or not at all, even if two runs fetch at once.
fetch_pgvector() (
	scratch=$(mktemp -d "$1.XXXXXX") || exit
	trap 'rm -rf "$scratch"' EXIT
	options=(--yes --root-prefix "$scratch/root" --prefix "$scratch/env")
	# Naming libpq selects the build for PostgreSQL 18.  Removing the environment
	# takes it off the user's list of them.
	micromamba create "${options[@]}" --no-deps --override-channels --channel conda-forge \
		"pgvector=$PGVECTOR_VERSION" libpq=18 &&
		install -D -m 644 -t "$scratch/kept/extension" "$scratch"/env/share/extension/vector* &&
		install -t "$scratch/kept" "$scratch/env/lib/vector.so" &&
		micromamba env remove "${options[@]}" &&
		{ mv -T "$scratch/kept" "$1" || [[ -d $1 ]]; }
)
