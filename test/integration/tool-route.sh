#!/bin/bash
# route and bench measure sound rails, and name each of the usual mistakes.
# shellcheck source=test/integration/tool-common.sh
source "$(dirname "$0")/tool-common.sh"

readonly SERVER=10.77.0.2

# usage: route STATUS [ARGUMENT]...
route() {
	expect "$1" on_host 0 fi_linkx route --time 20ms --timeout 500ms "${@:2}"
}

# usage: with_rule HOST RULE COMMAND...
with_rule() {
	on_host "$1" nft "add table inet tool
		add chain inet tool in { type filter hook prerouting priority 0; }
		add rule inet tool in $2"
	"${@:3}"
	on_host "$1" nft delete table inet tool
}

check_sound() {
	expect 0 on_host 0 fi_linkx bench "$SERVER" --time 300ms --json
	holds '[.lanes[] | [.rail, .reason]] ==
		[["tcp:rail0", "shared subnet"], ["tcp:rail1", "shared subnet"]]'
	holds 'all(.lanes[]; .rtt_ns > 0 and .share_percent > 10)'
	holds '.lanes[0].bytes_per_second | . > 25e6 and . < 60e6'
	holds '.lanes[1].bytes_per_second | . > 12e6 and . < 30e6'
	holds '.together.bytes_per_second > .lanes[0].bytes_per_second'
}

check_rxm() {
	local -x FI_LINKX_PROV_LINKS='tcp;ofi_rxm:rail0'

	start_on_host 1 fi_linkx serve --port 7472
	route 0 "$SERVER" --port 7472 --timeout 5s --json
	holds '[.lanes[] | select(.bytes_per_second > 0).rail] ==
		["tcp;ofi_rxm:rail0", "tcp:rail0"]'
}

check_ports() {
	route 1 "$SERVER" --port 7000
	says 'refuses port 7000'
	with_rule 1 'tcp dport 7471 drop' route 1 "$SERVER"
	says "^problem: blocked port: .* $SERVER port 7471"
	with_rule 1 'iifname rail1 tcp dport 7471 drop' route 1 "$SERVER" --json
	holds '[.problems[] | [.kind, .rail]] == [["blocked-port", "tcp:rail1"]]'
	holds '.lanes[0].bytes_per_second > 0'
}

check_mtu() {
	on_host 0 ip link set dev rail1 mtu 1500
	route 1 "$SERVER"
	says 'tcp:rail1: MTU mismatch: rail1 has 1500 here, and rail1 has 9000 there'
	on_host 0 ip link set dev rail1 mtu 9000
	with_rule 0 'iifname rail1 meta length > 1500 drop' route 1 "$SERVER"
	says 'tcp:rail1: small packets pass .* MTU mismatch on the way'
}

check_version_and_key() {
	start_on_host 1 env FI_PROVIDER=tcp "$PROGRAMS/tool_future" "$SERVER" 7473
	route 1 "$SERVER" --port 7473
	says "another version: .*the peer's 9"
	FI_LINKX_AUTH_KEY=other route 1 "$SERVER"
	says 'another key: FI_LINKX_AUTH_KEY differs'
}

check_subnets() {
	on_host 0 ip address flush dev rail1
	route 0 "$SERVER"
	on_host 0 ip address add 10.77.9.1/24 dev rail1
	route 1 "$SERVER"
	says 'no shared subnet: rail1 is on 10.77.9.0/24 here and rail1 is on 10.77.1.0/24 there'
	route 1 10.77.1.2
	says 'no shared subnet: .*our networks: 10.77.0.0/24 10.77.9.0/24'
}

hosts_enter "$@"
hosts_create 2 400 200
start_on_host 1 fi_linkx serve
check_sound
check_rxm
check_ports
check_mtu
check_version_and_key
check_subnets
