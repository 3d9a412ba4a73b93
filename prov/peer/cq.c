#include <stdlib.h>
#include <string.h>

#include "peer/cq.h"

#define FIRST_CAPACITY 256

static struct peer_completion *at(const struct peer_cq *cq, size_t position)
{
	return &cq->ring[position & (cq->capacity - 1)];
}

int peer_cq_init(struct peer_cq *cq, enum fi_cq_format format)
{
	/* Each format is a prefix of the next. */
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};

	if ((size_t) format >= ARRAY_SIZE(sizes))
		return -FI_ENOSYS;
	*cq = (struct peer_cq){ .entry_size = sizes[format] };
	return 0;
}

void peer_cq_close(struct peer_cq *cq)
{
	for (; cq->head != cq->tail; cq->head++) {
		if (at(cq, cq->head)->err)
			free(at(cq, cq->head)->err_data);
	}
	free(cq->lent_err_data);
	free(cq->ring);
}

bool peer_cq_grow(struct peer_cq *cq)
{
	size_t capacity = MAX(2 * cq->capacity, FIRST_CAPACITY);
	struct peer_completion *ring = calloc(capacity, sizeof(*ring));
	size_t count = peer_cq_count(cq);

	if (!ring)
		return false;
	for (size_t i = 0; i < count; i++)
		ring[i] = *at(cq, cq->head + i);
	free(cq->ring);
	cq->ring = ring;
	cq->capacity = capacity;
	cq->head = 0;
	cq->tail = count;
	return true;
}

static void consume(struct peer_cq *cq, size_t count)
{
	cq->head += count;
	cq->claimed -= count;
	/* Starting over keeps a large ring's traffic in a few cache lines. */
	if (cq->head == cq->tail)
		cq->head = cq->tail = 0;
}

ssize_t peer_cq_read(struct peer_cq *cq, void *buf, size_t count,
		     fi_addr_t *sources)
{
	size_t limit = MIN(count, peer_cq_count(cq)), done;

	if (!peer_cq_count(cq))
		return -FI_EAGAIN;
	if (peer_cq_has_error(cq))
		return -FI_EAVAIL;
	for (done = 0; done < limit; done++) {
		const struct peer_completion *next = at(cq, cq->head + done);
		char *to = (char *) buf + done * cq->entry_size;

		if (next->err)
			break;
		/* A constant size lets the compiler inline the usual case. */
		if (cq->entry_size == sizeof(next->entry))
			memcpy(to, &next->entry, sizeof(next->entry));
		else
			memcpy(to, &next->entry, cq->entry_size);
		if (sources)
			sources[done] = next->source;
	}
	consume(cq, done);
	return done;
}

static void hand_over_err_data(struct peer_cq *cq,
			       const struct peer_completion *error,
			       struct fi_cq_err_entry *entry)
{
	/* An entry that is used again still points to what it was lent. */
	size_t room = entry->err_data && entry->err_data != cq->lent_err_data ?
			      entry->err_data_size :
			      0;

	free(cq->lent_err_data);
	cq->lent_err_data = error->err_data;
	if (!room) {
		entry->err_data = error->err_data;
		entry->err_data_size = error->err_data_size;
		return;
	}
	entry->err_data_size = MIN(room, error->err_data_size);
	if (entry->err_data_size)
		memcpy(entry->err_data, error->err_data, entry->err_data_size);
	/* Text that is cut short must still end. */
	if (room < error->err_data_size)
		((char *) entry->err_data)[room - 1] = '\0';
}

ssize_t peer_cq_readerr(struct peer_cq *cq, struct fi_cq_err_entry *entry,
			uint32_t api_version)
{
	const struct peer_completion *error;

	if (!peer_cq_has_error(cq))
		return -FI_EAGAIN;
	error = at(cq, cq->head);
	memcpy(entry, &error->entry, sizeof(error->entry));
	entry->olen = error->olen;
	entry->err = error->err;
	entry->prov_errno = error->prov_errno;
	hand_over_err_data(cq, error, entry);
	if (FI_VERSION_GE(api_version, FI_VERSION(1, 20)))
		entry->src_addr = error->source;
	consume(cq, 1);
	return 1;
}

void peer_cq_cancel_failure(struct peer_cq *cq, const void *context)
{
	for (size_t i = cq->head; i != cq->tail; i++) {
		struct peer_completion *done = at(cq, i);

		/* These two errors come with a message. */
		if (done->err && done->entry.op_context == context &&
		    done->err != FI_ETRUNC && done->err != FI_EADDRNOTAVAIL) {
			done->err = FI_ECANCELED;
			return;
		}
	}
}
