/*
 * The owner's completion queue and counter. The caller locks.
 *
 * An operation reserves its entry when it is posted, so writing the entry
 * cannot fail.
 */
#ifndef PEER_CQ_H
#define PEER_CQ_H

#include <rdma/fi_eq.h>

#include "base/util.h"

/*
 * Wakes whoever sleeps on a queue or counter, once for each time it is armed.
 */
struct peer_alarm {
	bool armed;
	void (*ring)(struct peer_alarm *alarm);
};

struct peer_completion {
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	int err; /* 0 for success, and then the fields below are not set */
	int prov_errno;
	size_t olen;
	void *err_data; /* from malloc, or NULL; the queue frees it */
	size_t err_data_size;
};

struct peer_cq {
	struct peer_completion *ring;
	size_t capacity; /* a power of two, or 0 */
	size_t head, tail;
	size_t claimed; /* entries that are queued or reserved */
	size_t entry_size;
	void *lent_err_data; /* the reader's until its next error */
	struct peer_alarm alarm;
};

struct peer_cntr {
	uint64_t value, errors;
	struct peer_alarm alarm;
};

/* Returns -FI_ENOSYS for an unknown format. */
int peer_cq_init(struct peer_cq *cq, enum fi_cq_format format);
void peer_cq_close(struct peer_cq *cq);
bool peer_cq_grow(struct peer_cq *cq);
/* As fi_cq_readfrom and fi_cq_readerr. sources may be NULL. */
ssize_t peer_cq_read(struct peer_cq *cq, void *buf, size_t count,
		     fi_addr_t *sources);
ssize_t peer_cq_readerr(struct peer_cq *cq, struct fi_cq_err_entry *entry,
			uint32_t api_version);
/* Has an unread failure of the operation read as FI_ECANCELED. */
void peer_cq_cancel_failure(struct peer_cq *cq, const void *context);

static inline void peer_alarm_ring(struct peer_alarm *alarm)
{
	if (unlikely(alarm->armed)) {
		alarm->armed = false;
		alarm->ring(alarm);
	}
}

static inline size_t peer_cq_count(const struct peer_cq *cq)
{
	return cq->tail - cq->head;
}

/* Whether the next entry to read is an error. */
static inline bool peer_cq_has_error(const struct peer_cq *cq)
{
	return peer_cq_count(cq) && cq->ring[cq->head & (cq->capacity - 1)].err;
}

static inline bool peer_cq_reserve(struct peer_cq *cq)
{
	if (unlikely(cq->claimed == cq->capacity) && !peer_cq_grow(cq))
		return false;
	cq->claimed++;
	return true;
}

static inline void peer_cq_unreserve(struct peer_cq *cq)
{
	cq->claimed--;
}

/* Turns a reservation into an entry, for the caller to fill in. */
static inline struct peer_completion *peer_cq_push(struct peer_cq *cq)
{
	peer_alarm_ring(&cq->alarm);
	return &cq->ring[cq->tail++ & (cq->capacity - 1)];
}

static inline void peer_cntr_count(struct peer_cntr *cntr, bool failed)
{
	if (failed)
		cntr->errors++;
	else
		cntr->value++;
	peer_alarm_ring(&cntr->alarm);
}

#endif
