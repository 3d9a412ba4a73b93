/* Processes of one host that the kernel keeps partly apart. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/harness/ops.h"

#define CONTAINED .setups = LOCAL, .manual = true

static void mount_own(const char *type, const char *path)
{
	assert_return_code(unshare(CLONE_NEWNS), errno);
	assert_return_code(mount(type, path, type, 0, NULL), errno);
}

/* The large messages must come by the named rail alone. */
static void expect_delivery_by(const char *rail)
{
	open_endpoint(&(struct config){ 0 });
	exchange_addresses();
	greet(other);
	UNTIL(rail_stats(rail).lanes_up);
	barrier();
	for (uint64_t tag = 0; tag < 4; tag++) {
		size_t len = tag % 2 ? LARGE : SMALL;
		struct op *in = start_recv(other, len, tag);

		send_now(other, len, tag);
		expect_message(in, len, tag);
	}
	assert_int_equal(rail_stats(rail).pulled_bytes, 2 * LARGE);
	assert_int_equal(rail_stats("").lane_failures, 0);
}

TEST(containers__with_one_hostname_and_separate_shm_use_tcp, CONTAINED)
{
	mount_own("tmpfs", "/dev/shm");
	expect_delivery_by("tcp:");
	assert_int_equal(rail_stats("shm").sent_bytes, 0);
}

TEST(containers__with_two_hostnames_and_one_shm_use_it, CONTAINED)
{
	assert_return_code(unshare(CLONE_NEWUTS), errno);
	assert_return_code(sethostname(rank ? "a" : "b", 1), errno);
	expect_delivery_by("shm");
}

/* Returns in a child, which goes on as the rank. */
static void become_process_1(void)
{
	int status;
	pid_t child;

	assert_return_code(unshare(CLONE_NEWPID), errno);
	child = fork();
	assert_return_code(child, errno);
	if (child) {
		assert_int_equal(waitpid(child, &status, 0), child);
		_exit(status ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	mount_own("proc", "/proc");
	assert_int_equal(getpid(), 1);
}

TEST(containers__with_one_shm_and_equal_pids_use_tcp, CONTAINED)
{
	become_process_1();
	expect_delivery_by("tcp:");
	assert_int_equal(rail_stats("shm").sent_bytes, 0);
}

static void expect_delivery_in_shm_packets(void)
{
	expect_delivery_by("shm");
	assert_true(rail_stats("shm").received_bytes > 2 * LARGE);
}

/* Neither may read the other's memory, though both can map the same files. */
TEST(containers__in_separate_user_namespaces_use_shm_packets, CONTAINED)
{
	if (unshare(CLONE_NEWUSER))
		skip_because("no user namespace can be made here");
	expect_delivery_in_shm_packets();
}

VARIANTS(refusals, "eperm", "enosys", "eacces");

TEST(containers__that_forbid_copies_still_get_large_messages, CONTAINED,
     .variants = refusals)
{
	static const int errors[] = { EPERM, ENOSYS, EACCES };
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | errors[variant]),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		skip_because("this kernel has no seccomp filters");
	expect_delivery_in_shm_packets();
}

TEST(containers__with_no_room_for_shm_use_tcp_unless_it_is_named, CONTAINED)
{
	struct fid_ep *ep;

	assert_return_code(unshare(CLONE_NEWNS), errno);
	assert_return_code(mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64k"),
			   errno);
	unsetenv("FI_LINKX_PROV_LINKS");
	expect_delivery_by("tcp:");
	assert_string_equal(rail_stats("shm").name, "");
	setenv("FI_LINKX_PROV_LINKS", "shm+tcp", 1);
	assert_true(fi_endpoint(me.domain, me.info, &ep, NULL) < 0);
}
