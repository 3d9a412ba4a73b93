# shellcheck shell=bash
# Speeds, faults and counters of the rails that hosts.sh makes.

# usage: rail_address HOST RAIL
rail_address() {
	echo "10.77.$2.$(($1 + 1))"
}

# usage: rail_tx_bytes HOST RAIL
rail_tx_bytes() {
	on_host "$1" cat "/sys/class/net/rail$2/statistics/tx_bytes"
}

# usage: rail_rate RAIL MBIT, where 0 is unshaped
rail_rate() {
	local rail=$1 mbit=$2 host qdisc=(noqueue)

	# The bucket holds a millisecond of traffic, to ride out late timers,
	# and at least two whole offloaded segments, so that none is split.
	local burst=$((mbit * 125 > 140000 ? mbit * 125 : 140000))

	((mbit == 0)) || qdisc=(tbf rate "${mbit}mbit" burst "$burst" latency 4ms)
	for host in $(hosts_list); do
		on_host "$host" tc qdisc replace dev "rail$rail" root "${qdisc[@]}"
		if hosts_are_switched; then
			rail_on_switch tc qdisc replace dev "rail$rail-h$host" \
				root "${qdisc[@]}"
		fi
	done
}

# usage: rail_cut RAIL [HOST [in|out]]
# Black-holes the rail: all of it, or what HOST receives, sends or both.
rail_cut() {
	local rail=$1 victim=${2-} direction=${3-both} host

	if [[ $direction != @(in|out|both) ]]; then
		echo "rail_cut: direction '$direction' is neither in nor out" >&2
		return 2
	fi
	for host in $(hosts_list); do
		if [[ -z $victim ]]; then
			rail_filter "$host" "$rail" cut drop
		elif ((host == victim)); then
			[[ $direction == out ]] || rail_filter "$host" "$rail" cut drop
		elif [[ $direction != in ]]; then
			rail_filter "$host" "$rail" cut \
				"ip saddr $(rail_address "$victim" "$rail") drop"
		fi
	done
}

# usage: rail_mend RAIL
# Undoes every rail_cut of the rail.
rail_mend() {
	local host

	for host in $(hosts_list); do
		rail_unfilter "$host" "$1" cut
	done
}

# usage: rail_loss RAIL PERCENT, a whole number, where 0 ends the loss
rail_loss() {
	local rail=$1 percent=$2 host

	for host in $(hosts_list); do
		rail_unfilter "$host" "$rail" loss
		((percent == 0)) || rail_filter "$host" "$rail" loss \
			"numgen random mod 100 <= $((percent - 1)) drop"
	done
}

# usage: rail_down HOST RAIL
rail_down() {
	on_host "$1" ip link set dev "rail$2" down
}

# usage: rail_up HOST RAIL
rail_up() {
	on_host "$1" ip link set dev "rail$2" up
}

# Packets are dropped on arrival, because a drop on the way out is reported to
# the sending socket. ARP passes, so no "host unreachable" breaks the silence.
rail_filter() {
	local host=$1 rail=$2 chain=$3$2 rule=$4

	on_host "$host" nft "$(rail_chain "$chain")
		add rule inet faults $chain iifname rail$rail $rule"
}

rail_unfilter() {
	local host=$1 chain=$3$2

	on_host "$host" nft "$(rail_chain "$chain")
		flush chain inet faults $chain"
}

# Chains are made on first use, so that benchmarks pay for no filter.
rail_chain() {
	echo "add table inet faults
		add chain inet faults $1 { type filter hook prerouting priority 0; }"
}

# The switches live in the network namespace of process 1.
rail_on_switch() {
	nsenter --target 1 --net "$@"
}
