# shellcheck shell=bash
# Open MPI 4 and 5 jobs on the hosts of hosts.sh, after hosts_add_management.
#
#	TEST_PROVIDER	the libfabric provider; linkx by default
#	TEST_STACK	a prefix with another Open MPI and libfabric; see with-stack
#	MPI_TIMEOUT	seconds until a job is killed; 120 by default

# usage: mpi_run RANKS_PER_HOST PROGRAM [ARGUMENT]...
# All of the job's traffic, local and remote, goes through the provider.
mpi_run() {
	local provider=${TEST_PROVIDER:-linkx} ranks_per_host=$1
	local options=(--mca pml cm --mca mtl ofi)

	shift
	if (($(mpi_major_version) >= 5)); then
		options+=(--mca btl "self,ofi" --mca osc rdma
			--mca opal_common_ofi_provider_include "$provider")
	else
		options+=(--mca btl self --mca osc pt2pt
			--mca mtl_ofi_provider_include "$provider")
	fi
	FI_PROVIDER=$provider mpi_launch "$ranks_per_host" "${options[@]}" -- "$@"
}

# usage: mpi_launch RANKS_PER_HOST [MPIRUN_OPTION]... -- PROGRAM [ARGUMENT]...
# Leaves the choice of transport to the options. Ranks fill h0 first, and
# inherit the caller's environment.
mpi_launch() {
	local ranks_per_host=$1 ranks=$(($1 * HOSTS_COUNT)) options=()

	shift
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	shift
	if (($(mpi_major_version) >= 5)); then
		options+=(--prtemca plm_ssh_agent "$HOSTS_SCRIPTS/host-ssh"
			--prtemca prte_if_include mgmt)
	else
		options+=(--mca plm_rsh_agent "$HOSTS_SCRIPTS/host-ssh"
			--mca oob_tcp_if_include mgmt)
	fi
	# Each host believes that it has all the cores to itself.
	((ranks <= $(nproc))) || options+=(--mca mpi_yield_when_idle 1)
	on_host 0 timeout --foreground --kill-after 5 "${MPI_TIMEOUT:-120}" \
		"$(mpi_launcher)" --allow-run-as-root --bind-to none -n "$ranks" \
		--host "$(seq -s, -f "h%g:$ranks_per_host" 0 $((HOSTS_COUNT - 1)))" \
		"${options[@]}" "$HOSTS_SCRIPTS/with-stack" "$@" </dev/null
}

mpi_launcher() {
	if [[ ${TEST_STACK-} ]]; then
		echo "$TEST_STACK/bin/mpirun"
	else
		command -v mpirun.openmpi || echo mpirun
	fi
}

mpi_major_version() {
	"$(mpi_launcher)" --version | sed -n '1s/.*) \([0-9]*\)\..*/\1/p'
}
