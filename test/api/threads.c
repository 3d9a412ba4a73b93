/* Many threads on one domain. These are meant for ThreadSanitizer too. */
#include <pthread.h>
#include <sched.h>

#include "api/harness/ops.h"

#define THREADS 4
#define ROUNDS 100

static void run_threads(void *(*work)(void *) )
{
	pthread_t threads[THREADS];
	int ids[THREADS];

	for (int i = 0; i < THREADS; i++) {
		ids[i] = i;
		assert_ok(pthread_create(&threads[i], NULL, work, &ids[i]));
	}
	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_join(threads[i], NULL));
}

static void use_a_region(uint64_t key)
{
	struct op *room = filled_op(KIB, key), *copy = blank_op(KIB, 0);
	struct fid_mr *mr;

	assert_ok(fi_mr_reg(me.domain, room->buf, KIB, FI_REMOTE_READ, 0, key,
			    0, &mr, NULL));
	expect(post_rma(rank, copy, 0, key, FI_READ), 0);
	assert_filled(copy->buf, KIB, key);
	assert_ok(fi_close(&mr->fid));
}

/* Any thread may read the completion that another waits for. */
static void *mix_operations(void *id)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint64_t tag = (uint64_t) * (int *) id << 32 | round;
		size_t len = round % 10 ? SMALL : 200 * KIB;
		struct op *spare = start_recv(ANY, 8, ~tag);
		struct op *out = start_send(other, len, tag);

		recv_now(other, len, tag);
		expect(out, 0);
		cancel(spare);
		expect(spare, FI_ECANCELED);
		use_a_region(tag);
		assert_int_equal(stats().peer_failures, 0);
	}
	return NULL;
}

TEST(threads__share_one_endpoint,
     .config = { .caps = FI_RMA, .threading = FI_THREAD_SAFE })
{
	run_threads(mix_operations);
	assert_int_equal(stats().posted_receives, 0);
}

static struct channel {
	struct fid_ep *ep;
	struct fid_cq *cq;
	fi_addr_t peer;
} own[THREADS];

static void read_one(struct fid_cq *cq)
{
	struct fi_cq_entry entry;
	ssize_t ret;

	while ((ret = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
		sched_yield();
	assert_returns(ret, 1);
}

static void *use_own_endpoint(void *id)
{
	const struct channel *mine = &own[*(int *) id];

	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint64_t seed = round * THREADS + *(int *) id;
		size_t len = round % 10 ? SMALL : 200 * KIB;
		struct op *in = blank_op(len, 0);

		assert_ok(fi_recv(mine->ep, in->buf, len, NULL, mine->peer,
				  NULL));
		assert_ok(fi_send(mine->ep, filled_op(len, seed)->buf, len,
				  NULL, mine->peer, NULL));
		read_one(mine->cq);
		read_one(mine->cq);
		assert_filled(in->buf, len, seed);
	}
	return NULL;
}

TEST(threads__each_drive_an_endpoint_and_cq, .setups = LOCAL | TCP,
     .manual = true)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_CONTEXT };

	open_domain(&(struct config){ .threading = FI_THREAD_COMPLETION });
	for (int i = 0; i < THREADS; i++) {
		assert_ok(fi_cq_open(me.domain, &attr, &me.cq, NULL));
		keep(&me.cq->fid);
		own[i].cq = me.cq;
		own[i].ep = add_endpoint();
		publish_endpoint(own[i].ep);
		barrier();
		insert_rank(other);
		own[i].peer = me.addr[other];
		barrier();
	}
	run_threads(use_own_endpoint);
}
