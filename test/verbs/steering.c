/* In a guest, CPU N and rail N belong to NUMA node N. */
#include <sched.h>

#include "verbs/verbs.h"

#define MESSAGES 200

/* The ranks take opposite nodes, so neither can just follow the other. */
static int open_on_node(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(rank, &cpus);
	assert_return_code(sched_setaffinity(0, sizeof(cpus), &cpus), errno);
	open_endpoint(&(struct config){ 0 });
	exchange_addresses();
	return rank;
}

static uint64_t sent_on(int rail)
{
	return rail_stats(rail_name(rail)).sent_bytes;
}

TEST(verbs__sends_small_messages_on_the_near_rail, IN_GUESTS, .manual = true)
{
	int node = open_on_node();
	uint64_t near, far;

	await_verbs();
	near = sent_on(node);
	far = sent_on(!node);
	for (uint64_t tag = 0; tag < MESSAGES; tag++) {
		send_now(other, 2 * KIB, tag);
		recv_now(other, 2 * KIB, tag);
	}
	assert_true(sent_on(node) - near >= MESSAGES * 2 * KIB);
	assert_in_range(sent_on(!node) - far, 0, MESSAGES * KIB / 2);
}
