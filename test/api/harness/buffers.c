/* Payloads, and the operations that own them. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "api/harness/ops.h"

/* Blank bytes after each buffer, to show an overrun without a sanitizer. */
#define GUARD 16

static LIST_HEAD(, op) all_ops;
static pthread_mutex_t all_ops_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t payload_word(uint64_t seed, size_t offset)
{
	return (seed + offset / 8 + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

void fill(void *buf, size_t len, uint64_t seed)
{
	uint64_t word;
	size_t at;

	for (at = 0; word = payload_word(seed, at), at + 8 <= len; at += 8)
		memcpy((char *) buf + at, &word, 8);
	memcpy((char *) buf + at, &word, len - at);
}

void assert_filled(const void *buf, size_t len, uint64_t seed)
{
	char wanted[4 * KIB];

	for (size_t at = 0; at < len; at += sizeof(wanted)) {
		size_t part = MIN(len - at, sizeof(wanted));

		fill(wanted, part, seed + at / 8);
		if (memcmp((const char *) buf + at, wanted, part))
			fail_msg("wrong payload from byte %zu of %zu", at, len);
	}
}

void assert_blank(const void *buf, size_t len)
{
	const unsigned char *bytes = buf;

	if (len && (bytes[0] != BLANK || memcmp(bytes, bytes + 1, len - 1)))
		fail_msg("%zu bytes that should be untouched are not", len);
}

struct op *blank_op(size_t len, uint64_t tag)
{
	struct op *op = malloc(sizeof(*op) + len + GUARD);

	assert_non_null(op);
	*op = (struct op){ .buf = (char *) (op + 1), .len = len, .tag = tag };
	memset(op->buf, BLANK, len + GUARD);
	pthread_mutex_lock(&all_ops_lock);
	LIST_INSERT_HEAD(&all_ops, op, link);
	pthread_mutex_unlock(&all_ops_lock);
	return op;
}

struct op *filled_op(size_t len, uint64_t tag)
{
	struct op *op = blank_op(len, tag);

	fill(op->buf, len, tag);
	return op;
}

struct op *within(uint64_t timeout, struct op *op)
{
	op->context.timeout_ns = timeout;
	return op;
}

void free_op(struct op *op)
{
	if (op->buf == (char *) (op + 1))
		assert_blank(op->buf + op->len, GUARD);
	pthread_mutex_lock(&all_ops_lock);
	LIST_REMOVE(op, link);
	pthread_mutex_unlock(&all_ops_lock);
	free(op->entry.err_data);
	free(op->why);
	free(op);
}

void free_all_ops(void)
{
	while (!LIST_EMPTY(&all_ops))
		free_op(LIST_FIRST(&all_ops));
}

char *expose(size_t len, uint64_t key)
{
	char *buf = blank_op(len, 0)->buf;
	struct fid_mr *mr;

	assert_ok(fi_mr_reg(me.domain, buf, len,
			    FI_REMOTE_READ | FI_REMOTE_WRITE, 0, key, 0, &mr,
			    NULL));
	keep(&mr->fid);
	return buf;
}
