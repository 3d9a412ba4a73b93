/* linkx registers memory for verbs itself, and only when it has to. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "verbs/verbs.h"

#define ROUNDS 6
#define PROBE "/sys/kernel/tracing/kprobe_profile"

/* The kernel counts them, since a cache may hide any number of calls. */
static void count_registrations(void)
{
	shell("cd /sys/kernel && { test -e " PROBE
	      " || mount -t tracefs none tracing; } && "
	      "cd tracing && { test -d events/kprobes/pin || echo 'p:pin ib_umem_get' >kprobe_events; } && "
	      "echo 1 >events/kprobes/pin/enable");
}

static unsigned long registrations(void)
{
	FILE *file = fopen(PROBE, "r");
	char line[128];

	assert_non_null(file);
	assert_non_null(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(strstr(line, "pin") + strlen("pin"), NULL, 10);
}

/* Rank 0 sends from the memory, and rank 1 receives into it. */
static void transfer(char *buf, size_t len, uint64_t tag)
{
	struct op *op = blank_op(0, tag);

	op->buf = buf;
	op->len = len;
	if (rank) {
		expect_message(post_recv(0, op, 0, 0), len, tag);
	} else {
		fill(buf, len, tag);
		expect(post_send(1, op, 0), 0);
	}
}

static char *map(void *where, size_t len)
{
	char *buf = mmap(where, len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS |
				 (where ? MAP_FIXED_NOREPLACE : 0),
			 -1, 0);

	assert_ptr_not_equal(buf, MAP_FAILED);
	return buf;
}

/* Each rail registers the buffer once, however its chunks fall. */
TEST(verbs__registers_a_reused_buffer_once, IN_GUESTS)
{
	char *buf = map(NULL, LARGE);
	unsigned long before;

	count_registrations();
	await_verbs();
	transfer(map(NULL, LARGE), LARGE, 0);
	before = registrations();
	for (int round = 0; round < ROUNDS; round++)
		transfer(buf, LARGE, round);
	assert_in_range(registrations() - before, 1, RAILS);
}

TEST(verbs__registers_a_region_once_for_all_its_parts, IN_GUESTS)
{
	char *buf = map(NULL, ROUNDS * LARGE);
	unsigned long before;
	struct fid_mr *mr;

	count_registrations();
	await_verbs();
	transfer(map(NULL, LARGE), LARGE, 0);
	before = registrations();
	assert_ok(fi_mr_reg(me.domain, buf, ROUNDS * LARGE, FI_SEND | FI_RECV,
			    0, 0, 0, &mr, NULL));
	keep(&mr->fid);
	for (int round = 0; round < ROUNDS; round++)
		transfer(buf + round * LARGE, LARGE, round);
	assert_in_range(registrations() - before, 1, RAILS);
}

VARIANTS(releases, "munmap", "madvise", "free");

static char *renew(char *buf)
{
	if (variant == 2) {
		free(buf);
		return malloc(LARGE);
	}
	if (buf && variant == 1) {
		assert_return_code(madvise(buf, LARGE, MADV_DONTNEED), errno);
		return buf;
	}
	if (buf)
		assert_return_code(munmap(buf, LARGE), errno);
	return map(buf, LARGE);
}

TEST(verbs__never_uses_the_old_pages_of_an_address, IN_GUESTS,
     .variants = releases)
{
	char *buf = NULL;

	await_verbs();
	for (int round = 0; round < ROUNDS; round++) {
		buf = renew(buf);
		transfer(buf, LARGE, round);
	}
	assert_true(!rank || rail_stats("verbs").pulled_bytes > LARGE);
}
