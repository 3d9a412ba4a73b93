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
	grep -h '^Name:' /proc/[0-9]*/status | grep -Ev '(bash|grep)$' || :
}

need_mpi
hosts_enter "$@"
export HOME=$TMPDIR/home
mkdir "$HOME"

traces >"$TMPDIR/before"
unshare --map-user=1000 --map-group=1000 "$HERE/../demo" | tee "$TMPDIR/demo"
traces >"$TMPDIR/after"
diff "$TMPDIR"/{before,after} || fail "the demo left something behind"

# Shares, because speeds depend on what else the machine is doing.
alone=$(figure 'tcp on rail0' 2)
linked=$(figure 'linkx on both' 3)
while_cut=$(figure '2.00 s' 3)
mended=$(figure '4.00 s' 2)
((alone == 100)) || fail "tcp did not stay on rail0"
((linked > 10 && linked < 60)) || fail "linkx did not share the load"
((while_cut > 95)) || fail "rail1 did not take over"
((mended > 20)) || fail "traffic did not return to rail0"
