#!/bin/bash
# The commands of the pages for Open MPI, migrating and troubleshooting work.
# shellcheck source=test/integration/docs-common.sh
source "$(dirname "$0")/docs-common.sh"

need_mpi
enter_example_hosts "$@"
make_script fi_info "$HOSTS_SCRIPTS/with-stack" "$(command -v fi_info)"
make_script app "$HOSTS_SCRIPTS/with-stack" "$PROGRAMS/mpi_checks"
major=$(mpi_major_version)
make_script mpirun "$(command -v "$(mpi_launcher)")" --allow-run-as-root --bind-to none

run_page migrating.md
says '^  tcp;ofi_rxm 10.77.1.0/24'

start_on_host 1 fi_linkx serve
pid=$started run_page troubleshooting.md
says '^provider: linkx'
says '^together .*B/s'
says '"lane_failures": [0-9]'

if ((major >= 5)); then
	export PRTE_MCA_plm_ssh_agent=$HOSTS_SCRIPTS/host-ssh
else
	export OMPI_MCA_plm_rsh_agent=$HOSTS_SCRIPTS/host-ssh
fi
run_mpi_page openmpi.md "Open MPI $major"
says '^round 1 passed'
