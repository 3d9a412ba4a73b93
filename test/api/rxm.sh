#!/bin/bash
# The API tests between two hosts, over two rails of rxm on tcp.
# shellcheck source=test/api/harness/run.sh
source "$(dirname "$0")/harness/run.sh"

export FI_LINKX_PROV_LINKS='shm+tcp;ofi_rxm:rail0,rail1'
LSAN_OPTIONS=suppressions=$(realpath "$(dirname "$0")")/rxm.lsan:print_suppressions=0
export LSAN_OPTIONS
run_api_tests rxm "$@"
