#!/bin/bash
# stat sees into a hung job from another network namespace. The server makes no
# call to linkx, and the client spins on its queue.
# shellcheck source=test/integration/tool-common.sh
source "$(dirname "$0")/tool-common.sh"

check_queues() {
	expect 0 fi_linkx stat "$server"
	says 'unexpected: tag 0xb16, 1048576 bytes, age .*, held by its sender'
	says 'unexpected: tag 0x2a, 100 bytes, age .*, buffered'
	says 'and 13 more unexpected'
	expect 0 fi_linkx stat "$client" --json
	holds '.endpoints[0].operations[0] | .type == "receive" and .tag == "0xffffffffffffffff"'
	holds '.endpoints[0].peers[0].operations[0] |
		.tag == "0xb16" and .bytes == 1048576 and .age_ns > 0 and .age_ns < 60e9'
}

client_shows() {
	[[ $(fi_linkx stat "$client") == *"$1"* ]]
}

# Only a lane with work to do is taken down, so it is the primary that is cut.
check_cut() {
	local rail

	await 5 client_shows ': bulk,' || fail "the second lane does not come up"
	rail=$(fi_linkx stat "$client" | sed -n 's/.*lane tcp:rail\(.\): primary.*/\1/p')
	rail_cut "$rail"
	await 5 client_shows "lane tcp:rail$rail: DOWN" || fail "the cut is not shown"
	expect 0 fi_linkx stat "$client" --json
	holds '.endpoints[0] | .failovers > 0 and
		([.peers[0].lanes[].role] | sort) == ["down", "primary"]'
	rail_mend "$rail"
}

check_refusals() {
	expect 3 fi_linkx stat $$
	says 'has no linkx domain open'
	kill -STOP "$server"
	await 5 grep -q stopped "/proc/$server/status"
	expect 3 fi_linkx stat "$server"
	says "process $server is stopped"
	kill -CONT "$server"
}

# A user namespace may have no second user to try it as.
check_other_user() {
	local as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

	"${as_nobody[@]}" "$(command -v fi_linkx)" --version || return 0
	expect 3 "${as_nobody[@]}" "$(command -v fi_linkx)" stat "$server"
	says 'belongs to another user'
}

check_watch() {
	local watcher

	fi_linkx stat "$client" --watch --time 50ms >"$TMPDIR/watched" &
	watcher=$!
	await 5 grep -qE 'rail tcp:rail.*, now [1-9]' "$TMPDIR/watched" ||
		fail "no rate is shown"
	kill "$client"
	wait "$watcher" || fail "the watch did not end with the process"
	expect 3 fi_linkx stat "$client"
	says "there is no process $client"
}

hosts_enter "$@"
hosts_create 2 0 0
start_on_host 1 fi_linkx serve
server=$started
start_on_host 0 "$PROGRAMS/tool_stuck" 10.77.0.2 7471
client=$started
check_queues
check_cut
check_refusals
check_other_user
check_watch
