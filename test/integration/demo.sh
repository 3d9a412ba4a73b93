#!/bin/bash
# The demo works for a user who is not root, shows what it claims, and leaves
# nothing behind.
# shellcheck source=test/integration/common.sh
source "$(dirname "$0")/common.sh"

# usage: figure ROW_LABEL N, where 1 is the speed and 2 and 3 are the shares
figure() {
	sed -n "s/^  $1 *\([0-9]*\) MB.s *\([0-9]*\)% *\([0-9]*\)%.*/\\$2/p" "$TMPDIR/demo" |
		grep . || fail "the demo shows no row '$1'"
}

traces() {
	ls -A "$HOME" /dev/shm /run /sys/class/net
	cat /proc/self/mounts
	grep -h '^Name:' /proc/[0-9]*/status | grep -v 'bash$' || :
}

need_mpi
hosts_enter "$@"
export HOME=$TMPDIR/home
mkdir "$HOME"

traces >"$TMPDIR/before"
unshare --map-user=1000 --map-group=1000 "$HERE/../demo" | tee "$TMPDIR/demo"
traces >"$TMPDIR/after"
diff "$TMPDIR"/{before,after} || fail "the demo left something behind"

one_rail=$(figure 'tcp on rail0' 1)
linked=$(figure 'linkx on both' 1)
slow_rail_share=$(figure 'linkx on both' 3)
while_cut=$(figure '2.00 s' 1)
mended_rail_share=$(figure '4.00 s' 2)
((linked * 10 > one_rail * 12)) || fail "linkx is not 20% faster than one rail"
((slow_rail_share > 20 && slow_rail_share < 45)) || fail "rail1 has not about a third"
((while_cut > 60 && while_cut < 160)) || fail "the cut did not leave rail1's speed"
((mended_rail_share > 40)) || fail "traffic did not return to rail0"
