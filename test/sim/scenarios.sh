#!/bin/bash
# The scenarios of failover, deadlines, limits and pairing.
set -euo pipefail

"${top_builddir:?}/test/sim/sim" --scenario all
