/* Operations and the buffers that they own. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "api/harness/ops.h"

/* Blank bytes after each buffer, to show an overrun without a sanitizer. */
#define GUARD 16

static LIST_HEAD(, op) all_ops;
static pthread_mutex_t all_ops_lock = PTHREAD_MUTEX_INITIALIZER;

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
