#!/bin/bash
# fi_linkx on one host: usage, rails, shm, and what killed processes leave.
# shellcheck source=test/integration/tool-common.sh
source "$(dirname "$0")/tool-common.sh"

refuses() {
	expect 2 fi_linkx "${@:2}"
	says "$1"
}

check_usage() {
	expect 0 fi_linkx --version
	says '^fi_linkx [0-9.]+, protocol [0-9]+'
	refuses '^usage'
	refuses "'rials' is not a command" rials
	refuses 'route takes one HOST' route
	refuses 'rails has no --watch' rails -w
	refuses "'70000' is not between" serve --port 70000
	refuses "'5' needs one of the units" bench h1 --time 5
	refuses "'-1' is not a process id" stat -- -1
}

check_failures() {
	FI_PROVIDER_PATH=$TMPDIR expect 3 fi_linkx rails
	says 'set FI_PROVIDER_PATH'
	FI_LINKX_PROV_LINKS=tcp:eth9 expect 3 fi_linkx rails
	says "matches 'eth9'"
	expect 3 fi_linkx route nowhere.invalid
	says "cannot resolve 'nowhere.invalid'"
}

check_rails() {
	on_host 0 ip link add name $'odd"\xff' type veth peer name spare
	FI_LINKX_PROV_LINKS='shm+tcp:^rail1' expect 0 on_host 0 fi_linkx rails
	says '^  tcp 10.77.0.0/24'
	says '^    rail0 +10.77.0.1 .*MTU 9000, distance 0'
	says '^    rail1 +FI_LINKX_PROV_LINKS does not choose it'
	says '^    spare +it is down'
	FI_LINKX_PROV_LINKS='tcp:rail0|tcp:rail1' expect 0 on_host 0 fi_linkx rails --json
	holds '[.links[].rails[].ip] == ["10.77.0.1", "10.77.1.1"]'
	holds 'any(.links[0].left_out[]; .interface == "odd\"?")'
}

check_shm() {
	start_on_host 0 fi_linkx serve
	expect 3 on_host 0 fi_linkx serve
	says 'cannot listen at .*:7471'
	FI_LINKX_DUMP_STATS=1 expect 0 on_host 0 fi_linkx route localhost -t 20ms --json
	holds '.lanes[0] | .reason == "shared memory" and .bytes_per_second > 0'
	says 'endpoint name=.* failovers=0'
	says 'lane rail="shm" .*role="primary".* pulled_bytes=[1-9]'
	kill "$started"
	wait "$started" || fail "serve did not end cleanly"
}

shm_files() {
	on_host 0 find /dev/shm -mindepth 1 | wc -l
}

check_kills() {
	local round first

	(($(shm_files) == 0)) || fail "a clean exit left files in /dev/shm"
	for round in 1 2 3 4 5; do
		start_on_host 0 fi_linkx serve
		kill -KILL "$started"
		wait "$started" 2>/dev/null || :
		first=${first-$(shm_files)}
		((first > 0 && $(shm_files) == first)) ||
			fail "kill $round left $(shm_files) files, and the first $first"
	done
}

hosts_enter "$@"
hosts_create 2 0 0
check_usage
check_failures
check_rails
check_shm
check_kills
