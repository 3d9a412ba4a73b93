# shellcheck shell=bash
# Runs the commands that the pages show, on test hosts.
# shellcheck source=test/integration/tool-common.sh
source "$(dirname "${BASH_SOURCE[0]}")/tool-common.sh"

ROOT=$(realpath "$HERE/../..")

# usage: run_page PAGE [HEADING]
# Runs its sh blocks on h0, where the pages' eth0 is rail0.
run_page() {
	local commands

	commands=$(awk -v wanted="${2-}" '
		/^```/ { inside = $0 == "```sh"; next }
		!inside && /^## / { heading = substr($0, 4) }
		inside && (wanted == "" || heading == wanted)' "$ROOT/docs/$1")
	[[ $commands ]] || fail "$1 has no commands"
	expect 0 on_host 0 timeout 60 bash -euo pipefail -c "${commands//eth/rail}"
}

# usage: make_script PATH WORD...
make_script() {
	printf '#!/bin/bash\nexec %s "$@"\n' "$(printf '%q ' "${@:2}")" >"$1"
	chmod +x "$1"
}

# The pages' ./app and wrapped commands go in the new working directory.
enter_example_hosts() {
	hosts_enter "$@"
	# Unshaped, one rail may be as fast as two, and take all the traffic.
	hosts_create 2 1000 1000
	hosts_add_management
	cd "$TMPDIR" || exit
	PATH=$TMPDIR:$PATH
}

# usage: run_mpi_page PAGE HEADING
run_mpi_page() {
	local before

	before=$(rail_tx_bytes 0 1)
	run_page "$@" </dev/null
	rail_has_sent 0 1 $((before + 1000000)) || fail "the job left rail1 idle"
}
