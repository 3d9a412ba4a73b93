/*
 * Hosts whose networks differ. Each rank moves into an empty network namespace,
 * and the test cables them up.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/harness/ops.h"

#define OWN_NETWORKS .setups = TCP, .manual = true
#define SHARE (2 * MIB)
/* The kernel repeats an unanswered connection request after this long. */
#define PROMPT (1 * SEC)

/* Only that rank runs the command. */
#define ON(of_rank, ...)                    \
	do {                                \
		if (rank == (of_rank))      \
			shell(__VA_ARGS__); \
	} while (0)

static void leave_host(void)
{
	assert_return_code(unshare(CLONE_NEWNET), errno);
	unsetenv("FI_LINKX_PROV_LINKS");
	/* One /dev/shm would make them neighbours. */
	assert_return_code(unshare(CLONE_NEWNS), errno);
	shell("mount -n -t tmpfs shm /dev/shm && ip link set lo up");
	shell("echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad");
	((pid_t *) board)[rank] = getpid();
	barrier();
}

static void configure(const char *name, const char *address)
{
	shell("ip link set dev %s mtu 9000 up", name);
	if (address)
		shell("ip address add %s dev %s", address, name);
}

struct end {
	int rank;
	const char *name, *address;
};

static void cable(struct end a, struct end b)
{
	ON(a.rank, "ip link add %s type veth peer name %s netns %d", a.name,
	   b.name, ((pid_t *) board)[b.rank]);
	barrier();
	if (rank == a.rank)
		configure(a.name, a.address);
	if (rank == b.rank)
		configure(b.name, b.address);
	barrier();
}

#define CABLE(rank_a, name_a, address_a, rank_b, name_b, address_b) \
	cable((struct end){ rank_a, name_a, address_a },            \
	      (struct end){ rank_b, name_b, address_b })

static void open_and_exchange(void)
{
	/* The kernel notes a carrier a little later. */
	shell("while ip -o link show up | grep -v dead | grep -q 'state .*DOWN'; do sleep 0.02; done");
	barrier();
	open_endpoint(&(struct config){ 0 });
	exchange_addresses();
}

static void meet_promptly(int peer)
{
	uint64_t began = now();

	greet(peer);
	assert_in_range(now() - began, 0, PROMPT);
}

/* Goes on until both ranks have sent a share out of each named interface. */
static void expect_use(int peer, const char *first, const char *second)
{
	bool content = false, peer_is_content = false;

	for (uint64_t tag = 0; !content || !peer_is_content; tag += 2) {
		struct op *in = start_recv(peer, LARGE, tag);
		struct op *word = start_recv(peer, 1, tag + 1);

		send_now(peer, LARGE, tag);
		expect_message(in, LARGE, tag);
		content = tx_bytes(first) > SHARE &&
			  (!second || tx_bytes(second) > SHARE);
		send_now(peer, content, tag + 1);
		expect(word, 0);
		peer_is_content = word->entry.len;
		free_op(in);
	}
	assert_int_equal(rail_stats("").lane_failures, 0);
}

TEST(groups__pair_rails_by_subnet_and_not_by_position, OWN_NETWORKS)
{
	leave_host();
	CABLE(0, "eth0", "10.1.0.1/24", 1, "eth1", "10.1.0.2/24");
	CABLE(0, "eth1", "10.2.0.1/24", 1, "eth0", "10.2.0.2/24");
	setenv("FI_LINKX_PROV_LINKS", "tcp:eth0,eth1", 1);
	open_and_exchange();
	expect_use(other, "eth0", "eth1");
	assert_int_equal(rail_stats("").lanes_up, 2);
}

VARIANTS(families, "ipv4", "ipv6");

/* Rank 2 is a switch. */
static void plug_in(int of_rank, const char *name, const char *ipv4,
		    const char *ipv6)
{
	char port[] = { 'p', '0' + of_rank, name[3], 0 };

	CABLE(of_rank, name, variant ? ipv6 : ipv4, 2, port, NULL);
	ON(2, "ip link set %s master switch", port);
}

static void leave_for_a_switch(void)
{
	leave_host();
	ON(2, "ip link add switch up type bridge mcast_snooping 0");
}

/* IPv6 has this by itself. */
static void have_each_port_answer_for_itself(void)
{
	shell("cd /proc/sys/net/ipv4/conf/all && "
	      "echo 1 >arp_ignore && echo 2 >arp_announce");
}

static void plug_in_two_ports_each(void)
{
	plug_in(0, "eth0", "10.1.0.1/24", "fd01::1/64");
	plug_in(0, "eth1", "10.1.0.2/24", "fd01::2/64");
	plug_in(1, "eth0", "10.1.0.3/24", "fd01::3/64");
	plug_in(1, "eth1", "10.1.0.4/24", "fd01::4/64");
}

TEST(groups__use_both_ports_on_one_subnet, OWN_NETWORKS, .hosts = "000",
     .variants = families)
{
	leave_for_a_switch();
	have_each_port_answer_for_itself();
	plug_in_two_ports_each();
	open_and_exchange();
	if (rank < 2)
		expect_use(other, "eth0", "eth1");
}

TEST(groups__join_two_ports_to_one, OWN_NETWORKS, .hosts = "000",
     .variants = families)
{
	leave_for_a_switch();
	have_each_port_answer_for_itself();
	plug_in(0, "eth0", "10.1.0.1/24", "fd01::1/64");
	plug_in(0, "eth1", "10.1.0.2/24", "fd01::2/64");
	plug_in(1, "eth0", "10.1.0.3/24", "fd01::3/64");
	open_and_exchange();
	if (rank < 2)
		expect_use(other, "eth0", rank ? NULL : "eth1");
}

/* Here linkx cannot choose the port, and must do no harm by trying. */
TEST(groups__work_where_any_port_answers_for_any_address, OWN_NETWORKS,
     .hosts = "000")
{
	leave_for_a_switch();
	plug_in_two_ports_each();
	open_and_exchange();
	if (rank == 2)
		return;
	meet_promptly(other);
	expect_use(other, "eth0", NULL);
}

TEST(groups__reach_peers_on_either_of_two_networks, OWN_NETWORKS,
     .hosts = "000")
{
	leave_host();
	CABLE(0, "eth0", "10.1.0.1/24", 1, "eth0", "10.1.0.2/24");
	CABLE(0, "eth1", "10.2.0.1/24", 2, "eth0", "10.2.0.2/24");
	open_and_exchange();
	for (int peer = 1; peer <= 2; peer++) {
		if (rank && rank != peer)
			continue;
		tell(peer - rank);
		hear(peer - rank);
		meet_promptly(peer - rank);
		expect_use(peer - rank, !rank && peer == 2 ? "eth1" : "eth0",
			   NULL);
	}
}

TEST(groups__work_with_ipv6_alone, OWN_NETWORKS)
{
	leave_host();
	CABLE(0, "eth0", "fd01::1/64", 1, "eth0", "fd01::2/64");
	CABLE(0, "eth1", "fd02::1/64", 1, "eth1", "fd02::2/64");
	open_and_exchange();
	expect_use(other, "eth0", "eth1");
}

VARIANTS(bridges, "by_default", "when_named");

TEST(groups__leave_out_a_bridge_that_every_host_has, OWN_NETWORKS,
     .variants = bridges)
{
	leave_host();
	shell("ip link add docker0 type bridge && "
	      "ip link add guest master docker0 up type veth peer name inside && "
	      "ip link set inside up");
	configure("docker0", "172.17.0.1/16");
	CABLE(0, "eth0", "10.1.0.1/24", 1, "eth0", "10.1.0.2/24");
	if (variant)
		setenv("FI_LINKX_PROV_LINKS", "tcp:docker0,eth0", 1);
	open_and_exchange();
	meet_promptly(other);
	expect_use(other, "eth0", NULL);
	assert_int_equal(rail_stats("docker0").sent_bytes, 0);
	assert_int_equal(rail_stats("").lanes_up, 1);
}

TEST(groups__lose_no_time_on_dead_interfaces, OWN_NETWORKS)
{
	leave_host();
	CABLE(0, "dead0", "10.5.0.1/24", 1, "dead0", "10.5.0.2/24");
	CABLE(0, "dead1", "169.254.0.1/16", 1, "dead1", "169.254.0.2/16");
	CABLE(0, "dead2", "10.6.0.1/24", 1, "dead2", "10.6.0.2/24");
	CABLE(0, "eth0", "10.1.0.1/24", 1, "eth0", "10.1.0.2/24");
	/* It is down at one end, and has no carrier at the other. */
	ON(0, "ip link set dead0 down");
	/* It looks healthy, but nobody ever answers. */
	shell("ip link set dead2 arp off");
	open_and_exchange();
	meet_promptly(other);
	expect_use(other, "eth0", NULL);
	assert_int_equal(rail_stats("dead").sent_bytes, 0);
}

/* Rank 2 is a router. */
static void leave_for_separate_subnets(void)
{
	leave_host();
	CABLE(0, "eth0", "10.1.0.1/24", 2, "eth0", "10.1.0.254/24");
	CABLE(1, "eth0", "10.2.0.1/24", 2, "eth1", "10.2.0.254/24");
	ON(2, "echo 1 >/proc/sys/net/ipv4/ip_forward");
}

TEST(groups__fall_back_on_a_routed_path, OWN_NETWORKS, .hosts = "000")
{
	leave_for_separate_subnets();
	if (rank < 2)
		shell("ip route add default via 10.%d.0.254", rank + 1);
	open_and_exchange();
	if (rank == 2)
		return;
	meet_promptly(other);
	expect_use(other, "eth0", NULL);
}

TEST(groups__with_no_path_name_the_networks_of_both_sides, OWN_NETWORKS,
     .hosts = "000")
{
	struct op *op;

	leave_for_separate_subnets();
	open_and_exchange();
	if (rank == 2)
		return;
	op = post_send(other, filled_op(SMALL, 0), FI_DELIVERY_COMPLETE);
	expect(op, FI_EHOSTUNREACH);
	assert_non_null(strstr(op->why, "10.1.0."));
	assert_non_null(strstr(op->why, "10.2.0."));
}
