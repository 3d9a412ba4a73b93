#!/bin/bash
# An Open MPI job goes on passing its checks while each rail is cut in turn.
# shellcheck source=test/integration/common.sh
source "$(dirname "$0")/common.sh"

readonly PATIENCE=30

rounds_passed() {
	grep -c '^round .* passed$' "$TMPDIR/job" || :
}

has_passed_round() {
	kill -0 "$job" 2>/dev/null || fail "the job ended early"
	(($(rounds_passed) >= $1))
}

# The second round from now lies wholly in the future.
await_whole_round() {
	await "$PATIENCE" has_passed_round $(($(rounds_passed) + 2))
}

await_use_of_rail() {
	await "$PATIENCE" rail_has_sent 0 "$1" $(($(rail_tx_bytes 0 "$1") + 2000000))
}

need_mpi
hosts_enter "$@"
hosts_create 2 2000 1000
hosts_add_management

: >"$TMPDIR/job"
MPI_TIMEOUT=240 mpi_run 2 "$PROGRAMS/mpi_checks" 240 "$TMPDIR/stop" \
	> >(tee "$TMPDIR/job") &
job=$!

await "$PATIENCE" has_passed_round 1 || fail "the job did not start"
await_use_of_rail 0 || fail "the job does not use rail0"
await_use_of_rail 1 || fail "the job does not use rail1"
for rail in 0 1; do
	echo "cutting rail$rail"
	rail_cut "$rail"
	await_whole_round || fail "the job stalled with rail$rail cut"
	echo "mending rail$rail"
	rail_mend "$rail"
	await_use_of_rail "$rail" || fail "traffic did not return to rail$rail"
done
touch "$TMPDIR/stop"
wait "$job" || fail "the job failed"
