#!/bin/bash
# The command of the page for MPICH works. TEST_MPICH is that MPICH's prefix.
# shellcheck source=test/integration/docs-common.sh
source "$(dirname "$0")/docs-common.sh"

[[ ${TEST_MPICH-} ]] || skip "TEST_MPICH names no MPICH"
enter_example_hosts "$@"
MPICH_CC=cc "$TEST_MPICH/bin/mpicc" -D_GNU_SOURCE -o stream "$HERE/mpi_stream.c"
make_script app env TEST_STACK="$TEST_MPICH" \
	"$HOSTS_SCRIPTS/with-stack" "$PWD/stream" 0.6
make_script mpiexec "$TEST_MPICH/bin/mpiexec" -iface mgmt \
	-launcher ssh -launcher-exec "$HOSTS_SCRIPTS/host-ssh"
run_mpi_page mpich.md "Running a job"
says '^[1-9][0-9]*$'
