#!/bin/bash
# Random operations under random faults. Sanitizers make a run ten times as long.
set -euo pipefail

count=2000
[[ -z ${TEST_PRELOAD:-} ]] || count=500
"${top_builddir:?}/test/sim/sim" --count "$count"
