#!/bin/bash
# The same in a world of 1,024 endpoints.
set -euo pipefail

"${top_builddir:?}/test/sim/sim" --endpoints 1024
