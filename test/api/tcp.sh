#!/bin/bash
# The API tests between two hosts, over two tcp rails.
# shellcheck source=test/api/harness/run.sh
source "$(dirname "$0")/harness/run.sh"

run_api_tests tcp "$@"
