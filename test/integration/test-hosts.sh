#!/bin/bash
# The test hosts do what other tests rely on: faults bite, and nothing
# outlives a killed script.
# shellcheck source=test/integration/common.sh
source "$(dirname "$0")/common.sh"

udp_arrivals() {
	# shellcheck disable=SC2016 # awk expands it
	on_host "$1" awk '/^Udp: [0-9]/ { print $3 }' /proc/net/snmp
}

# usage: delivered FROM TO RAIL
# Prints how many of 100 datagrams reach a closed port of TO.
delivered() {
	local before

	before=$(udp_arrivals "$2")
	on_host "$1" bash -c "for _ in {1..100}; do
		echo >/dev/udp/$(rail_address "$2" "$3")/9
	done" 2>/dev/null || :
	sleep 0.05
	echo $(($(udp_arrivals "$2") - before))
}

# usage: expect_delivery WHEN COUNTS, of h0 to h1, h1 to h0 and h1 to h2
expect_delivery() {
	local counts

	counts="$(delivered 0 1 0) $(delivered 1 0 0) $(delivered 1 2 0)"
	[[ $counts == "$2" ]] || fail "$1, rail0 delivers $counts and not $2"
	(($(delivered 0 1 1) == 100)) || fail "$1, rail1 suffers too"
}

check_hosts_are_apart() {
	[[ $(on_host 2 hostname) == h2 ]] || fail "h2 has another name"
	on_host 0 touch /dev/shm/private
	on_host 1 test ! -e /dev/shm/private || fail "hosts share /dev/shm"
	[[ $(on_host 1 ls /sys/class/net | xargs) == "lo rail0 rail1" ]] ||
		fail "h1 sees other interfaces than its own"
}

check_cuts() {
	expect_delivery "at first" "100 100 100"
	rail_cut 0
	expect_delivery "cut" "0 0 0"
	rail_mend 0
	rail_cut 0 0 in
	expect_delivery "cut into h0" "100 0 100"
	rail_mend 0
	on_host 1 "$HOSTCTL" cut 0 0 out
	expect_delivery "cut out of h0" "0 100 100"
	on_host 1 "$HOSTCTL" mend 0
	expect_delivery "mended" "100 100 100"
}

check_loss() {
	local count

	rail_loss 0 50
	count=$(delivered 0 1 0)
	((count > 20 && count < 80)) || fail "50% loss delivers $count of 100"
	rail_loss 0 0
	expect_delivery "after the loss" "100 100 100"
}

check_link_down() {
	rail_down 0 0
	expect_delivery "with h0's link down" "0 0 100"
	rail_up 0 0
}

# usage: sleepers_are COUNT, of the processes that hold hosts
sleepers_are() {
	(($(cat /proc/[0-9]*/cmdline 2>/dev/null | grep -azcx '[i]nfinity') == $1))
}

check_kill_leaves_nothing() {
	bash "$0" --linger &
	await 10 sleepers_are $((HOSTS_COUNT * 2)) || fail "the script made no hosts"
	kill -KILL $!
	await 10 sleepers_are "$HOSTS_COUNT" || fail "hosts outlive their script"
}

hosts_enter "$@"
hosts_create 3 1000 0
[[ ${1-} != --linger ]] || exec sleep 60
check_hosts_are_apart
check_cuts
check_loss
check_link_down
check_kill_leaves_nothing
