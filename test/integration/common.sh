# shellcheck shell=bash
# What every test in this folder starts with. To run one by hand, in the build
# directory: make run COMMAND='bash SOURCE_DIR/test/integration/NAME.sh'
set -euo pipefail

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
PROGRAMS=${top_builddir:?is set by make check and make run}/test/integration
# shellcheck source=test/hosts.sh
source "$HERE/../hosts.sh"

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

skip() {
	echo "SKIP: $*" >&2
	exit 77
}

need_mpi() {
	[[ -x $PROGRAMS/mpi_checks ]] || skip "configure found no Open MPI"
}

# usage: await SECONDS COMMAND...
# Succeeds as soon as COMMAND does.
await() {
	local deadline=$((SECONDS + $1))

	shift
	until "$@"; do
		((SECONDS <= deadline)) || return
		sleep 0.02
	done
}

# usage: rail_has_sent HOST RAIL BYTES
rail_has_sent() {
	(($(rail_tx_bytes "$1" "$2") >= $3))
}
