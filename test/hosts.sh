# shellcheck shell=bash
# Test hosts joined by rails, made of namespaces. Source this file, then:
#
#	hosts_enter "$@"	  first: restarts the script in private namespaces
#	hosts_create 2 1000 0	  h0 and h1; rail0 at 1000 Mbit/s, rail1 unshaped
#	hosts_add_management	  optional: a network that no fault touches
#	on_host 1 COMMAND...
#
# Host I has the name hI, a /dev/shm of its own, and for each rail K an
# interface railK at 10.77.K.(I+1)/24. rails.sh has the faults and counters,
# and mpi.sh runs MPI jobs; both come with this file.
#
# Programs find the hosts through the environment:
#
#	HOSTS_COUNT, HOSTS_RAILS  how many there are of each
#	HOSTS_DIR	to enter host I, setns(2) on $HOSTS_DIR/hI/net, uts and
#			mnt before starting a thread; mnt resets the working
#			directory
#	HOSTCTL		the path of hostctl: system("$HOSTCTL cut 1")
#	TMPDIR		scratch space that all hosts share

HOSTS_SCRIPTS=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
export HOSTCTL=$HOSTS_SCRIPTS/hostctl
readonly HOSTS_MANAGEMENT_SUBNET=10.78.0

# shellcheck source=test/rails.sh
source "$HOSTS_SCRIPTS/rails.sh"
# shellcheck source=test/mpi.sh
source "$HOSTS_SCRIPTS/mpi.sh"

# Everything made later hangs off one pid namespace, which the kernel destroys
# when the original process ends, however it ends.
hosts_enter() {
	if [[ -z ${HOSTS_ENTERING-} ]]; then
		hosts_restart_isolated "$@"
		exit
	fi
	unset HOSTS_ENTERING
	export HOSTS_DIR=/run/hosts TMPDIR=/run/hosts/tmp
	export PATH=$PATH:/usr/sbin:/sbin
	mount -n -t tmpfs -o mode=755 run /run
	mkdir -p "$TMPDIR"
	hosts_furnish
	echo "127.0.0.1 localhost $HOSTNAME" >"$HOSTS_DIR/names"
	mount -n --bind "$HOSTS_DIR/names" /etc/hosts
}

hosts_restart_isolated() {
	local isolate=(unshare --net --mount --pid --mount-proc --kill-child)

	((EUID == 0)) || isolate+=(--map-root-user)
	if ! "${isolate[@]}" true; then
		echo "SKIP: this user may not create namespaces" >&2
		exit 77
	fi
	# unshare ignores SIGINT and SIGTERM, so this shell stays to die of
	# them. The inner shell spares the script the duties of process 1.
	trap 'exit 130' INT
	HOSTS_ENTERING=1 env --default-signal=INT,QUIT \
		setpriv --pdeathsig KILL "${isolate[@]}" \
		bash -c 'bash "$@"; exit' init "$0" "$@" <&0 &
	wait $!
}

# Completes the current, new network and mount namespaces.
hosts_furnish() {
	mount -n -t sysfs sys /sys &&
		mount -n -t tmpfs shm /dev/shm &&
		ip link set lo up
}

# usage: hosts_create COUNT [RAIL_MBIT]...
hosts_create() {
	local host rail=0 mbit

	export HOSTS_COUNT=$1 HOSTS_RAILS=$(($# - 1))
	shift
	for host in $(hosts_list); do
		hosts_start "$host"
	done
	for mbit; do
		hosts_cable "rail$rail" "10.77.$rail"
		((mbit == 0)) || rail_rate "$rail" "$mbit"
		rail=$((rail + 1))
	done
}

# Gives launchers a network of their own, mgmt, and keeps providers off it.
hosts_add_management() {
	local host rails

	hosts_cable mgmt "$HOSTS_MANAGEMENT_SUBNET"
	for host in $(hosts_list); do
		echo "$(management_address "$host") h$host"
	done >>"$HOSTS_DIR/names"
	rails=$(seq -s, -f 'rail%g' 0 $((HOSTS_RAILS - 1)))
	export FI_LINKX_PROV_LINKS=shm${rails:++tcp:$rails}
}

# usage: management_address HOST
management_address() {
	echo "$HOSTS_MANAGEMENT_SUBNET.$(($1 + 1))"
}

hosts_list() {
	seq 0 $((HOSTS_COUNT - 1))
}

# usage: on_host HOST COMMAND...
on_host() {
	(exec_on_host "$@")
}

# After `exec_on_host HOST COMMAND... &`, $! is the pid of COMMAND itself, for
# tests that stop or kill it.
exec_on_host() {
	local ns=$HOSTS_DIR/h$1

	shift
	exec nsenter --net="$ns/net" --uts="$ns/uts" --mount="$ns/mnt" \
		env -C "$PWD" "$@"
}

# A sleeping process holds the host's namespaces, and reports its pid when
# they are ready.
hosts_start() {
	local name=h$1 holder

	holder=$(unshare --net --uts --mount bash -ec "
		$(declare -f hosts_furnish)
		hosts_furnish || exit
		hostname $name
		echo \$\$
		exec sleep infinity >&- 2>&-" </dev/null &)
	[[ $holder ]] || return
	ln -s "/proc/$holder/ns" "$HOSTS_DIR/$name"
}

# usage: hosts_cable INTERFACE SUBNET
hosts_cable() {
	local interface=$1 subnet=$2 host

	if hosts_are_switched; then
		hosts_cable_through_switch "$interface"
	else
		ip link add name "$interface" netns "$HOSTS_DIR/h0/net" type veth \
			peer name "$interface" netns "$HOSTS_DIR/h1/net"
	fi
	# No link-local addresses: they would appear a second into the test.
	for host in $(hosts_list); do
		on_host "$host" ip -batch - <<-END
			link set dev $interface mtu 9000 addrgenmode none
			address add $subnet.$((host + 1))/24 dev $interface
			link set dev $interface up
		END
	done
	for host in $(hosts_list); do
		hosts_await_carrier "$host" "$interface"
	done
}

# Two hosts are cabled directly, which costs less CPU a packet.
hosts_are_switched() {
	((HOSTS_COUNT != 2))
}

# The switch is a bridge named like the interface, with ports INTERFACE-hI.
hosts_cable_through_switch() {
	local interface=$1 host port

	ip link add name "$interface" up type bridge
	for host in $(hosts_list); do
		port=$interface-h$host
		ip link add name "$port" type veth \
			peer name "$interface" netns "$HOSTS_DIR/h$host/net"
		ip link set dev "$port" mtu 9000 master "$interface" up
	done
}

# libfabric leaves out interfaces that are not running yet.
hosts_await_carrier() {
	local host=$1 interface=$2 try

	for ((try = 0; try < 300; try++)); do
		[[ $(on_host "$host" ip link show dev "$interface") != *"state UP"* ]] ||
			return 0
		sleep 0.01
	done
	echo "$interface of h$host has no carrier" >&2
	return 1
}
