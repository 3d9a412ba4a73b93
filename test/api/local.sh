#!/bin/bash
# The API tests between processes of one host.
# shellcheck source=test/api/harness/run.sh
source "$(dirname "$0")/harness/run.sh"

run_api_tests local "$@"
