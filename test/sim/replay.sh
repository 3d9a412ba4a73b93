#!/bin/bash
# A seed tells the same story alone as it does after other seeds.
set -euo pipefail

story() {
	"${top_builddir:?}/test/sim/sim" --trace "$@" | sed '$d'
}

alone=$(for seed in 1 2 3 4; do story --seed "$seed"; done)
[[ $alone == *completes* ]]
cmp <(echo "$alone") <(story --count 4)
