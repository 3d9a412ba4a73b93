#!/bin/bash
# usage: verbs.sh [all | STEP [ARGUMENT]]
# Tests verbs rails in two emulated guests, with Soft-RoCE. The steps are in
# in-guest; with no argument a short selection runs. In the build directory:
#
#	make check-verbs
#	make run COMMAND='bash SOURCE_DIR/test/verbs/verbs.sh api "rma__*"'
# shellcheck source=test/integration/common.sh
source "$(dirname "$0")/../integration/common.sh"

[[ -z ${TEST_PRELOAD-} ]] || skip "sanitizers are too slow under emulation"
[[ $(uname -m) == x86_64 ]] || skip "the guests run this machine's programs as x86-64"
grep -q 'define HAVE_VERBS' "$top_builddir/config.h" ||
	skip "linkx was built without rdma-core"
for program in qemu-system-x86_64 busybox fi_rdm; do
	command -v "$program" >/dev/null ||
		skip "$program is missing; ./bootstrap check installs it"
done

[[ ${1-} != all ]] || export GUEST_TIMEOUT=${GUEST_TIMEOUT:-3600}
export GUEST_TIMEOUT=${GUEST_TIMEOUT:-540}
exec "$HERE/../verbs-guest" -2 "$HERE/../verbs/in-guest" "${@:-selection}"
