/* One process of the chaos test, which trades with all the others. */
#ifndef CHAOS_WORKER_H
#define CHAOS_WORKER_H

#include "api/harness/ops.h"

#define MAX_WORKERS 8
#define WINDOW 8
#define LONGEST MIB
/* Two lives of a worker never write to the same part of a partner's region. */
#define REGION_SIZE (2 * MAX_WORKERS * LONGEST)
#define REGION_KEY 1

#define MUST(call) assert_int_equal(call, 0)

/* Names one life of a worker. */
struct card {
	uint64_t index, life;
	char address[MAX_ADDRESS];
};

struct worker {
	struct card card;
	uint64_t seed;
	struct fid_av *av;
	struct fid_ep *ep;
	uint64_t messages, bytes, errors;
};

enum kind {
	SEND,
	RECEIVE,
	WRITE,
	READ
};

/* An operation's context and buffer. */
struct slot {
	struct partner *partner;
	enum kind kind;
	bool busy;
	uint64_t number, round;
	char buf[LONGEST];
};

struct partner {
	struct card card;
	fi_addr_t addr;
	bool met;    /* card and addr are valid */
	bool killed; /* so operations may fail, and no more are posted */
	uint64_t sends, receives, writes;
	uint64_t round; /* what is posted belongs to this one */
	struct slot out[WINDOW], in[WINDOW], rma;
};

extern struct worker self;

/* partner.c */
/* Follows the worker's deaths and births, and posts more operations. */
void partner_tend(struct partner *partner, uint64_t index, uint64_t round);
/*
 * Whether all that was posted before the round has ended, with a live worker.
 */
bool partner_has_passed(const struct partner *partner, uint64_t round);
void slot_succeeded(const struct fi_cq_tagged_entry *entry);
void slot_failed(struct slot *slot, const char *why);

/* notes.c: the files that chaos.sh describes */
void publish_card(void);
bool read_card(uint64_t index, struct card *card);
bool read_round(uint64_t *round);
void report_round(uint64_t round);

#endif
