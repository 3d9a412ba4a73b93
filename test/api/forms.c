/* Each call that sends or receives. */
#include <string.h>

#include "api/harness/ops.h"

enum form {
	PLAIN,
	VECTOR,
	DESCRIBED,
	DATA,
	INJECT,
	INJECT_DATA,
	FORMS
};

#define DATA_WORD UINT64_C(0xfedcba9876543210)

/* Four pieces, one of them empty, in a layout that differs between ranks. */
static void split(struct iovec iov[4], const struct op *op)
{
	size_t first = 1 + rank, second = op->len / (2 + rank);

	iov[0] = (struct iovec){ op->buf + op->len - first, first };
	iov[1] = (struct iovec){ NULL, 0 };
	iov[2] = (struct iovec){ op->buf, second };
	iov[3] = (struct iovec){ op->buf + second, op->len - first - second };
}

/* Turns a whole payload into the layout of split, or back. */
static void rotate(struct op *op, bool back)
{
	size_t by = back ? op->len - 1 - rank : (size_t) 1 + rank;
	struct op *copy = blank_op(op->len, 0);

	memcpy(copy->buf, op->buf, op->len);
	memcpy(op->buf, copy->buf + by, op->len - by);
	memcpy(op->buf + op->len - by, copy->buf, by);
	free_op(copy);
}

static ssize_t send_untagged(enum form form, struct op *op, struct iovec *iov)
{
	fi_addr_t to = me.addr[other];
	struct fi_msg msg = { iov, NULL, 4, to, op, DATA_WORD };

	switch (form) {
	case PLAIN:
		return fi_send(me.ep, op->buf, op->len, NULL, to, op);
	case VECTOR:
		return fi_sendv(me.ep, iov, NULL, 4, to, op);
	case DESCRIBED:
		return fi_sendmsg(me.ep, &msg, FI_REMOTE_CQ_DATA);
	case DATA:
		return fi_senddata(me.ep, op->buf, op->len, NULL, DATA_WORD, to,
				   op);
	case INJECT:
		return fi_inject(me.ep, op->buf, op->len, to);
	default:
		return fi_injectdata(me.ep, op->buf, op->len, DATA_WORD, to);
	}
}

static ssize_t send_tagged(enum form form, struct op *op, struct iovec *iov)
{
	fi_addr_t to = me.addr[other];
	struct fi_msg_tagged msg = {
		iov, NULL, 4, to, op->tag, 0, op, DATA_WORD
	};

	switch (form) {
	case PLAIN:
		return fi_tsend(me.ep, op->buf, op->len, NULL, to, op->tag, op);
	case VECTOR:
		return fi_tsendv(me.ep, iov, NULL, 4, to, op->tag, op);
	case DESCRIBED:
		return fi_tsendmsg(me.ep, &msg, FI_REMOTE_CQ_DATA);
	case DATA:
		return fi_tsenddata(me.ep, op->buf, op->len, NULL, DATA_WORD,
				    to, op->tag, op);
	case INJECT:
		return fi_tinject(me.ep, op->buf, op->len, to, op->tag);
	default:
		return fi_tinjectdata(me.ep, op->buf, op->len, DATA_WORD, to,
				      op->tag);
	}
}

static ssize_t recv_untagged(enum form form, struct op *op, struct iovec *iov)
{
	fi_addr_t from = me.addr[other];
	struct fi_msg msg = { iov, NULL, 4, from, op, 0 };

	if (form == VECTOR)
		return fi_recvv(me.ep, iov, NULL, 4, from, op);
	if (form == DESCRIBED)
		return fi_recvmsg(me.ep, &msg, 0);
	return fi_recv(me.ep, op->buf, op->len, NULL, from, op);
}

static ssize_t recv_tagged(enum form form, struct op *op, struct iovec *iov)
{
	fi_addr_t from = me.addr[other];
	struct fi_msg_tagged msg = { iov, NULL, 4, from, op->tag, 0, op, 0 };

	if (form == VECTOR)
		return fi_trecvv(me.ep, iov, NULL, 4, from, op->tag, 0, op);
	if (form == DESCRIBED)
		return fi_trecvmsg(me.ep, &msg, 0);
	return fi_trecv(me.ep, op->buf, op->len, NULL, from, op->tag, 0, op);
}

static bool is_vector(enum form form)
{
	return form == VECTOR || form == DESCRIBED;
}

static void send_in_form(bool tagged, enum form form, size_t len)
{
	struct op *op = filled_op(len, form);
	struct iovec iov[4];

	split(iov, op);
	if (is_vector(form))
		rotate(op, false);
	POST((tagged ? send_tagged : send_untagged)(form, op, iov));
	if (form < INJECT) {
		expect(op, 0);
		assert_int_equal(op->entry.flags,
				 FI_SEND | (tagged ? FI_TAGGED : FI_MSG));
	}
	memset(op->buf, 0, len);
}

static void recv_in_form(bool tagged, enum form form, size_t len)
{
	bool data = form == DESCRIBED || form == DATA || form == INJECT_DATA;
	struct op *op = blank_op(len, form);
	struct iovec iov[4];

	split(iov, op);
	POST((tagged ? recv_tagged : recv_untagged)(form, op, iov));
	expect(op, 0);
	if (is_vector(form))
		rotate(op, true);
	expect_message(op, len, form);
	assert_int_equal(op->entry.flags,
			 FI_RECV | (tagged ? FI_TAGGED : FI_MSG) |
				 (data ? FI_REMOTE_CQ_DATA : 0));
	if (data)
		assert_int_equal(op->entry.data, DATA_WORD);
}

TEST(send__works_in_every_form)
{
	const size_t lens[] = { 16, me.info->tx_attr->inject_size, 40 * KIB,
				LARGE };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(lens); i++) {
		size_t len = lens[i / 2];
		enum form end = len > lens[1] ? INJECT : FORMS;

		for (enum form form = PLAIN; form < end; form++)
			(rank ? recv_in_form : send_in_form)(i % 2, form, len);
	}
}

TEST(send__refuses_what_exceeds_the_limits, .setups = LOCAL, .hosts = "0")
{
	struct op *op = filled_op(me.info->tx_attr->inject_size + 1, 1);
	struct iovec iov[64] = { 0 };

	assert_true(fi_tinject(me.ep, op->buf, op->len, me.addr[0], 1) < 0);
	assert_returns(fi_sendv(me.ep, iov, NULL,
				me.info->tx_attr->iov_limit + 1, me.addr[0],
				op),
		       -FI_EINVAL);
	assert_returns(fi_send(me.ep, op->buf, 1, NULL, 1000, op), -FI_EINVAL);
	expect_pending(op);
	assert_int_equal(stats().unexpected, 0);
}
