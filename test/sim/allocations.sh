#!/bin/bash
# Fails each allocation of some short runs in turn.
set -euo pipefail

count=40
[[ -z ${TEST_PRELOAD:-} ]] || count=6
"${top_builddir:?}/test/sim/sim" --sweep --actions 40 --count "$count"
