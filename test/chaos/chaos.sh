#!/bin/bash
# Five workers on four hosts trade messages and RMA over three rails, and check
# every byte, while rails fail and workers are stopped and killed.
#
#	CHAOS_SECONDS	how long to go on; 60
#	CHAOS_SEED	picks the faults and the messages; random
#
# The workers and this script talk through files:
#
#	card.W	  worker W's address. It is removed before W is killed, and only
#		  then may an operation with W fail.
#	round	  a number. The workers close when the file is gone.
#	report.W  W's figures, once all that it posted before the round has ended
# shellcheck source=test/integration/common.sh
source "$(dirname "$0")/../integration/common.sh"

readonly HOST_OF=(0 0 1 2 3) RAILS=(0 1 2) DIRECTIONS=(in out both)
# The others live through the whole run, so that a leak adds up in them.
readonly MORTALS=(1 3 4) IMMORTALS=(0 2)
readonly PATIENCE=20
# Pools keep what the worst burst needed, and lanes may be in mid-dial.
readonly HEAP_SLACK_KIB=16384 RESIDENT_SLACK_KIB=49152 DESCRIPTOR_SLACK=8

pids=() lives=() round=0 faults=0 kills=0
declare -A downed killed

say() {
	echo "$SECONDS s: $*"
}

# Sets $picked, since a subshell would not advance the seeded $RANDOM.
pick() {
	shift $((RANDOM % $#))
	picked=$1
}

start_worker() {
	lives[$1]=$((${lives[$1]-0} + 1))
	exec_on_host "${HOST_OF[$1]}" "${top_builddir:?}/test/chaos/chaos_worker" \
		${#HOST_OF[@]} "$1" "${lives[$1]}" "$CHAOS_SEED" &
	pids[$1]=$!
	await $PATIENCE test -e "card.$1" || fail "worker $1 does not start"
}

have_reported() {
	local worker reported

	for worker in "${!pids[@]}"; do
		kill -0 "${pids[worker]}" || fail "worker $worker has ended"
	done
	for worker in "${!pids[@]}"; do
		[[ -e report.$worker ]] && read -r reported _ <"report.$worker" &&
			((reported == round)) || return
	done
}

announce_round() {
	echo $round >draft
	mv draft round
}

pass_round() {
	round=$((round + 1))
	announce_round
	await $PATIENCE have_reported ||
		fail "operations hang in round $round: $(grep . report.*)"
}

# usage: raise_links HOST_PATTERN
raise_links() {
	local link

	for link in "${!downed[@]}"; do
		[[ ${link% *} =~ $1 ]] || continue
		rail_up "${link% *}" "${link#* }"
		hosts_await_carrier "${link% *}" "rail${link#* }"
		unset "downed[$link]"
	done
}

# Each fault is given a rail and a host, and uses what it needs.
fault_cut_all() {
	say "cut rail$1"
	rail_cut "$1"
}

fault_cut() {
	pick "${DIRECTIONS[@]}"
	say "cut rail$1 of h$2, $picked"
	rail_cut "$1" "$2" "$picked"
}

fault_down() {
	say "take rail$1 of h$2 down"
	rail_down "$2" "$1"
	downed["$2 $1"]=1
}

fault_mend() {
	say "mend rail$1, and raise the links of h$2"
	rail_mend "$1"
	raise_links "$2"
}

fault_stop() {
	pick "${!pids[@]}"
	say "stop worker $picked"
	kill -STOP "${pids[picked]}"
}

fault_wake() {
	kill -CONT "${pids[@]}"
}

# Once an episode at most, so that every worker meets every life.
fault_kill() {
	local status=0

	pick "${MORTALS[@]}"
	[[ ! ${killed[$picked]-} ]] || return 0
	say "kill worker $picked"
	killed[$picked]=1 kills=$((kills + 1))
	rm "card.$picked"
	{
		kill -KILL "${pids[picked]}"
		wait "${pids[picked]}" || status=$?
	} 2>/dev/null
	((status == 137)) || fail "worker $picked had ended with status $status"
	# A process has only the rails that were up when it started.
	raise_links "${HOST_OF[picked]}"
	start_worker "$picked"
}

# usage: strike RAIL...
strike() {
	local rail

	pick "$@"
	rail=$picked
	pick cut_all cut cut down mend stop wake kill
	"fault_$picked" "$rail" $((RANDOM % HOSTS_COUNT))
	faults=$((faults + 1))
	sleep "0.$((RANDOM % 4))$((RANDOM % 10))"
}

# Mostly one rail is spared, and then traffic must flow before any mend.
run_episode() {
	local targets=("${RAILS[@]}") left rail

	unset "targets[$((RANDOM % 4))]"
	killed=()
	for ((left = 3 + RANDOM % 8; left; left--)); do
		strike "${targets[@]}"
	done
	fault_wake
	((${#targets[@]} == ${#RAILS[@]})) || pass_round
	say "mend everything"
	for rail in "${RAILS[@]}"; do rail_mend "$rail"; done
	raise_links .
	pass_round
}

# usage: run_until SECONDS SAMPLE
run_until() {
	local worker

	run_episode
	while ((SECONDS < $1)); do run_episode; done
	# Time for the lanes to be dialled again.
	sleep 1
	pass_round
	for worker in "${IMMORTALS[@]}"; do cp "report.$worker" "$2.$worker"; done
}

# usage: check_flat WHAT EARLY LATE SLACK
check_flat() {
	echo "  $1: $2, then $3"
	(($3 <= $2 + $4)) || fail "growth in $1"
}

check_worker() {
	local early late

	read -ra early <"early.$1"
	read -ra late <"late.$1"
	echo "worker $1 checked ${late[4]} messages of ${late[5]} MiB," \
		"and ${late[6]} operations with killed workers failed"
	check_flat "KiB of heap" "${early[1]}" "${late[1]}" $HEAP_SLACK_KIB
	check_flat "KiB resident" "${early[2]}" "${late[2]}" $RESIDENT_SLACK_KIB
	check_flat descriptors "${early[3]}" "${late[3]}" $DESCRIPTOR_SLACK
}

close_workers() {
	local worker

	rm card.* round
	for worker in "${!pids[@]}"; do
		wait "${pids[worker]}" || fail "worker $worker did not close cleanly"
	done
}

hosts_enter "$@"
hosts_create 4 50 100 200
cd "$TMPDIR"
: "${CHAOS_SECONDS:=60}" "${CHAOS_SEED:=$RANDOM}"
echo "CHAOS_SEED=$CHAOS_SEED"
RANDOM=$CHAOS_SEED SECONDS=0
export CMOCKA_TEST_ABORT=1
# Freed memory in the sanitizer's quarantine would pass for growth.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}quarantine_size_mb=16

announce_round
for worker in "${!HOST_OF[@]}"; do start_worker "$worker"; done
pass_round
run_until $((CHAOS_SECONDS / 4)) early
run_until "$CHAOS_SECONDS" late
say "$faults faults, of which $kills were kills"
for worker in "${IMMORTALS[@]}"; do check_worker "$worker"; done
close_workers
