#!/bin/bash
# usage: rpc.sh [CASE]...
# The RPC example under the failures and the crowds that a storage server meets.
# shellcheck source=test/integration/common.sh
source "$(dirname "$0")/../integration/common.sh"

readonly CASES=(copy rails neighbours frozen_server restart churn crowd)
readonly EXAMPLE=${top_builddir:?}/examples/rpc ADDRESS=10.77.0.1:7000
readonly MIB=$((1 << 20)) PATIENCE=60
# Clients to a process, and processes to a crowd: fewer under a sanitizer.
readonly BATCH=25 BATCHES=$((${#TEST_PRELOAD} ? 12 : 40))
# The heap that two batches' receive buffers take is touched little by little.
readonly HEAP_SLACK_KIB=16384
declare -A pids

# usage: spawn NAME HOST COMMAND...
spawn() {
	: >"$TMPDIR/$1"
	exec_on_host "${@:2}" >>"$TMPDIR/$1" &
	pids[$1]=$!
}

# usage: load NAME HOST CLIENTS OFFSET BYTES STEP...
load() {
	spawn "$1" "$2" nice -n "${NICENESS-0}" "$top_builddir/test/rpc/rpc_load" \
		"$ADDRESS" "${@:3}"
}

# usage: tell SIGNAL NAME
tell() {
	kill -"$1" "${pids[$2]}"
}

# usage: reap NAME [STATUS]
reap() {
	local status=0

	wait "${pids[$1]}" 2>/dev/null || status=$?
	((status == ${2-0})) || fail "$1 ended with status $status"
}

slay() {
	tell KILL "$1"
	reap "$1" 137
} 2>/dev/null

# usage: times_said NAME WORD
times_said() {
	grep -cw "$2" "$TMPDIR/$1" || :
}

has_said() {
	(($(times_said "$1" "$2") >= $3)) && return
	tell 0 "$1" || (($(times_said "$1" "$2") >= $3)) || fail "$1 has ended"
	return 1
}

# usage: hear NAME WORD [TIMES]
hear() {
	await $PATIENCE has_said "$1" "$2" "${3-1}" || fail "$1 never said $2"
}

# usage: start_server [WRAPPER]...
start_server() {
	spawn server 0 "$@" "$EXAMPLE/rpc_server" "$ADDRESS"
	hear server listening
}

stop_server() {
	tell TERM server
	reap server
}

descriptors() {
	local open=("/proc/${pids[server]}"/fd/*)

	echo ${#open[@]}
}

resident_kib() {
	awk '/^VmRSS/ { print $2 }' "/proc/${pids[server]}/status"
}

has_descriptors() {
	(($(descriptors) == $1))
}

await_descriptors() {
	await $PATIENCE has_descriptors "$1" ||
		fail "the server has $(descriptors) descriptors, not $1"
}

# How often the server's threads have run, and for how many clock ticks.
activity() {
	awk '/ctxt_switches/ { sum += $2 } END { print sum }' \
		"/proc/${pids[server]}"/task/*/status
	awk '{ print $14 + $15 }' "/proc/${pids[server]}/stat"
}

sleeps() {
	local before

	before=$(activity)
	sleep 0.3
	[[ $(activity) == "$before" ]]
}

case_copy() {
	head -c $((5 * MIB + 1)) /dev/urandom >"$TMPDIR/data"
	on_host 1 "$EXAMPLE/rpc_copy" $ADDRESS put <"$TMPDIR/data"
	on_host 0 "$EXAMPLE/rpc_copy" $ADDRESS get $((5 * MIB + 1)) |
		cmp - "$TMPDIR/data"
}

case_rails() {
	local host rail expected=("shm" "tcp:rail0 tcp:rail1") carriers

	for rail in 0 1; do rail_rate $rail 2000; done
	for host in 0 1; do
		load client $host 1 0 $MIB call{,,,}{,,,} rails
		reap client
		carriers=$(sed -n 's/^carried by //p' "$TMPDIR/client" | sort | xargs)
		[[ $carriers == "${expected[host]}" ]] ||
			fail "a client on h$host got its data by '$carriers'"
	done
	for rail in 0 1; do rail_rate $rail 0; done
}

bystanders_go_on() {
	local name

	for name in bystander{0,1}; do
		hear "$name" worked $(($(times_said "$name" worked) + 3))
	done
}

case_neighbours() {
	local host round

	for host in 0 1; do
		load bystander$host $host 2 $((2 * host * MIB)) $MIB work
	done
	for round in {0..5}; do
		load victim $((round % 2)) 2 $(((round + 1) * 8 * MIB)) $((4 * MIB)) work
		hear victim worked
		tell STOP victim
		bystanders_go_on
		if ((round >= 2)); then
			tell CONT victim
			hear victim worked $(($(times_said victim worked) + 2))
		fi
		slay victim
		bystanders_go_on
	done
	for host in 0 1; do
		tell USR1 bystander$host
		reap bystander$host
	done
}

is_stopped() {
	! grep -h ^State "/proc/${pids[$1]}"/task/*/status | grep -qv stopped
}

case_frozen_server() {
	local host

	for host in 0 1; do
		load client $host 1 0 $MIB call pause expire late call
		hear client call
		tell STOP server
		await $PATIENCE is_stopped server
		tell USR1 client
		hear client expire
		tell CONT server
		reap client
	done
}

case_restart() {
	local host name

	for host in 0 1; do
		load caller$host $host 1 $((host * MIB)) $MIB call pause fail pause call
		load sleeper$host $host 1 $(((host + 2) * MIB)) $MIB call pause call
		hear caller$host call
		hear sleeper$host call
	done
	slay server
	for host in 0 1; do
		tell USR1 caller$host
		hear caller$host fail
	done
	start_server
	for name in {caller,sleeper}{0,1}; do
		tell USR1 "$name"
		reap "$name"
	done
}

# usage: load_batch NAME INDEX STEP...
# Remote clients have no use for shm, and opening it takes most of their time.
# Their threads would also starve the server, as other hosts' could not.
load_batch() {
	FI_LINKX_PROV_LINKS=tcp NICENESS=19 \
		load "$1" 1 $BATCH $(($2 * BATCH * 64)) 64 "${@:3}"
}

# Half of the clients close, and half die in the middle of a call.
come_and_go() {
	local round

	for ((round = 0; round < $1; round++)); do
		load near 0 1 $MIB $((MIB / 8)) call
		load near_victim 0 1 $((2 * MIB)) $((MIB / 8)) call die
		load_batch far 0 call
		load_batch far_victim 1 call die
		reap near
		reap near_victim 137
		reap far
		reap far_victim 137
	done
} 2> >(grep -v Killed >&2)

case_churn() {
	local idle early late

	idle=$(descriptors)
	come_and_go $((BATCHES / 4))
	await_descriptors "$idle"
	early=$(resident_kib)
	come_and_go $((BATCHES * 3 / 4))
	await_descriptors "$idle"
	late=$(resident_kib)
	echo "resident: $early KiB after a quarter of" \
		"$((BATCHES * 2 * (BATCH + 1))) clients, and $late after all"
	((late - early < HEAP_SLACK_KIB)) || fail "the server has grown"
	await $PATIENCE sleeps || fail "the idle server does not sleep"
}

# usage: rouse_crowd CALLS, which each batch will then have made
rouse_crowd() {
	local batch

	for ((batch = 0; batch < BATCHES; batch++)); do
		hear crowd$batch call $(($1 - 1))
		tell USR1 crowd$batch
	done
	for ((batch = 0; batch < BATCHES; batch++)); do hear crowd$batch call "$1"; done
}

case_crowd() {
	local peers=$((BATCH * BATCHES)) batch idle before lanes

	idle=$(descriptors) before=$(resident_kib)
	for ((batch = 0; batch < BATCHES; batch++)); do
		load_batch crowd$batch $batch call pause call pause call pause call
		((batch < 2)) || hear crowd$((batch - 2)) call
	done
	rouse_crowd 2
	await $PATIENCE sleeps || fail "idle clients keep the server awake"
	lanes=$(($(descriptors) - idle))
	echo "$peers peers: $lanes descriptors, and" \
		"$((($(resident_kib) - before) / peers)) KiB resident for each"
	# A peer may come to rest before its second lane is up.
	((lanes >= peers && lanes <= peers * HOSTS_RAILS)) ||
		fail "the descriptors do not match the lanes"
	stop_server

	echo "the same crowd, whose lanes would take twice the descriptor limit"
	start_server prlimit --nofile=$peers
	rouse_crowd 3
	rouse_crowd 4
	for ((batch = 0; batch < BATCHES; batch++)); do reap crowd$batch; done
	await_descriptors "$idle"
}

hosts_enter "$@"
hosts_create 2 0 0
export FI_PROVIDER_PATH=$top_builddir/.libs/linkx-as-sockets CMOCKA_TEST_ABORT=1
# Freed memory in the sanitizer's quarantine would pass for growth.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}quarantine_size_mb=1
# With its default, tcp takes 17 MB for each endpoint, in buffers that linkx
# never uses.
export FI_TCP_MAX_RX_SIZE=128
ulimit -n 4096 || skip "a crowd needs 4096 descriptors"
(($#)) || set -- "${CASES[@]}"
for name; do
	echo "$name, at $SECONDS s"
	start_server
	"case_$name"
	stop_server
done
