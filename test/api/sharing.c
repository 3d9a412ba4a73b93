/* Several endpoints or contexts in one process. */
#include "api/harness/ops.h"

#define CONTEXTS 3
#define CONTEXT_BITS 2

static void transfer(struct fid_ep *from, fi_addr_t to_addr, struct fid_ep *to,
		     fi_addr_t source, size_t len)
{
	struct op *out = filled_op(len, len), *in = blank_op(len, len);

	POST(fi_tsend(from, out->buf, len, NULL, to_addr, len, out));
	POST(fi_trecv(to, in->buf, len, NULL, source, len, 0, in));
	expect_message(in, len, len);
	assert_int_equal(in->source, source);
	expect(out, 0);
}

TEST(endpoints__share_an_av_and_a_cq)
{
	struct fid_ep *second = add_endpoint();
	fi_addr_t firsts[] = { me.addr[0], me.addr[1] };
	struct op *bystander = start_recv(ANY, LARGE, LARGE);

	publish_endpoint(second);
	exchange_addresses();
	for (size_t len = SMALL; len <= LARGE; len += LARGE - SMALL) {
		transfer(second, me.addr[other], second, me.addr[other], len);
		transfer(me.ep, me.addr[other], second, firsts[other], len);
		transfer(me.ep, me.addr[rank], second, firsts[rank], len);
	}
	expect_pending(bystander);
}

static struct fid_ep *tx[CONTEXTS], *rx[CONTEXTS];

static void enable_context(struct fid_ep *context, uint64_t direction)
{
	keep(&context->fid);
	assert_ok(fi_ep_bind(context, &me.cq->fid, direction));
	assert_ok(fi_enable(context));
}

static void open_scalable_endpoint(void)
{
	struct fi_av_attr av_attr = { .rx_ctx_bits = CONTEXT_BITS };

	open_domain(&(struct config){ .caps = FI_NAMED_RX_CTX });
	assert_ok(fi_av_open(me.domain, &av_attr, &me.av, NULL));
	keep(&me.av->fid);
	me.info->ep_attr->tx_ctx_cnt = me.info->ep_attr->rx_ctx_cnt = CONTEXTS;
	assert_ok(fi_scalable_ep(me.domain, me.info, &me.ep, NULL));
	keep(&me.ep->fid);
	assert_ok(fi_scalable_ep_bind(me.ep, &me.av->fid, 0));
	for (int i = 0; i < CONTEXTS; i++) {
		assert_ok(fi_tx_context(me.ep, i, NULL, &tx[i], NULL));
		enable_context(tx[i], FI_TRANSMIT);
		assert_ok(fi_rx_context(me.ep, i, NULL, &rx[i], NULL));
		enable_context(rx[i], FI_RECV);
	}
	assert_ok(fi_enable(me.ep));
	publish_endpoint(me.ep);
}

TEST(scalable_ep__delivers_to_the_named_context, .manual = true)
{
	struct op *in[CONTEXTS], *out;
	struct fid_ep *excess;

	open_scalable_endpoint();
	assert_true(fi_rx_context(me.ep, CONTEXTS, NULL, &excess, NULL) < 0);
	exchange_addresses();
	for (int i = 0; i < CONTEXTS; i++) {
		in[i] = blank_op(LARGE, 0);
		POST(fi_trecv(rx[i], in[i]->buf, LARGE, NULL, FI_ADDR_UNSPEC, 0,
			      UINT64_MAX, in[i]));
	}
	for (int i = CONTEXTS; i--;) {
		fi_addr_t to = fi_rx_addr(me.addr[other], i, CONTEXT_BITS);

		out = filled_op(i % 2 ? LARGE : SMALL, i);
		POST(fi_tsend(tx[(i + 1) % CONTEXTS], out->buf, out->len, NULL,
			      to, i, out));
		expect(out, 0);
		expect_message(in[i], out->len, i);
	}
}
