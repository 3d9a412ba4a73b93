# shellcheck shell=bash
# What the tests of fi_linkx and of the manual share.
# shellcheck source=test/integration/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

PATH=$top_builddir/util:$PATH
# Equal rails would otherwise be in an order that depends on the pid.
export LOCAL_RANK=0

# usage: start_on_host HOST COMMAND...
# Returns once COMMAND has printed a line, with its pid in $started.
start_on_host() {
	local output

	output=$(mktemp)
	exec_on_host "$@" >"$output" &
	# shellcheck disable=SC2034
	started=$!
	await 10 test -s "$output" || fail "${*:2} did not start"
}

# usage: expect STATUS COMMAND...
# Keeps the output for says and holds.
expect() {
	local wanted=$1 status=0

	shift
	echo "+ $*"
	"$@" >"$TMPDIR/out" 2>"$TMPDIR/err" || status=$?
	cat "$TMPDIR/out" "$TMPDIR/err"
	((status == wanted)) || fail "the status is $status, not $wanted"
}

# usage: says REGULAR_EXPRESSION
says() {
	grep -qE -- "$1" "$TMPDIR/out" "$TMPDIR/err" || fail "the output lacks: $1"
}

# usage: holds JQ_CONDITION
holds() {
	[[ $(jq "$1" "$TMPDIR/out") == true ]] || fail "the output does not satisfy: $1"
}
