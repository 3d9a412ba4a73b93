# shellcheck shell=bash
# usage: run_api_tests SETUP [PATTERN]
# To run some tests by hand, in the build directory:
#
#	make run COMMAND='bash SOURCE_DIR/test/api/tcp.sh "rma__*"'
#
#	API_TEST_SECONDS	each test's time limit
#	API_TEST_PROVIDER	another provider, to check a test itself
set -euo pipefail

# shellcheck source=test/hosts.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../hosts.sh"

run_api_tests() {
	hosts_enter "${@:2}"
	hosts_create 2 0 0
	export FI_PROVIDER=${API_TEST_PROVIDER:-linkx}
	# cmocka's handlers would hide a rank's crash from the sanitizer.
	export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}handle_segv=2
	"${top_builddir:?is set by make check and make run}/test/api/api_test" "$@"
}
