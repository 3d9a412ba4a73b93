#!/bin/bash
# Unmodified Open MPI passes mpi_checks with two ranks on each of two hosts.
# shellcheck source=test/integration/common.sh
source "$(dirname "$0")/common.sh"

need_mpi
hosts_enter "$@"
hosts_create 2 0 0
hosts_add_management

mpi_run 2 "$PROGRAMS/mpi_checks" | tee "$TMPDIR/job"
grep -qx 'round 1 passed' "$TMPDIR/job" || fail "the job did not finish its round"
