/*
 * The traffic with one other worker. Both ends derive the size and the bytes
 * of each message from its number and their two lives.
 */
#include <inttypes.h>
#include <string.h>

#include "chaos/worker.h"

static uint64_t seed_of(const struct card *from, const struct card *to,
			uint64_t number)
{
	uint64_t pair = (from->life * MAX_WORKERS + from->index) << 32 |
			(to->life * MAX_WORKERS + to->index);

	return mix64(mix64(mix64(self.seed) + pair) + number);
}

/* Every order of magnitude comes up, and the largest the least often. */
static size_t size_of(uint64_t seed)
{
	size_t bound = seed % 8 ? LONGEST >> (6 + (seed >> 8) % 14) :
				  LONGEST >> (seed >> 8) % 6;

	return (seed >> 32) % (bound + 1);
}

static uint64_t rma_seed(const struct slot *slot)
{
	return seed_of(&self.card, &slot->partner->card, ~slot->number);
}

static void occupy(struct partner *partner, struct slot *slot, enum kind kind,
		   uint64_t number)
{
	slot->partner = partner;
	slot->kind = kind;
	slot->number = number;
	slot->round = partner->round;
	slot->busy = true;
}

static void send_next(struct partner *partner)
{
	static const uint64_t levels[] = { 0, 0, FI_TRANSMIT_COMPLETE,
					   FI_DELIVERY_COMPLETE };
	struct slot *slot = &partner->out[partner->sends % WINDOW];
	uint64_t seed = seed_of(&self.card, &partner->card, partner->sends);
	struct iovec iov = { slot->buf, size_of(seed) };
	struct fi_msg_tagged msg = { .msg_iov = &iov,
				     .iov_count = 1,
				     .addr = partner->addr,
				     .tag = partner->sends,
				     .context = slot };

	if (slot->busy)
		return;
	occupy(partner, slot, SEND, partner->sends++);
	fill(slot->buf, iov.iov_len, seed);
	MUST(fi_tsendmsg(self.ep, &msg,
			 levels[(seed >> 16) % ARRAY_SIZE(levels)]));
}

/* It takes any tag, so only the order of matching pairs it with its message. */
static void receive_next(struct partner *partner)
{
	struct slot *slot = &partner->in[partner->receives % WINDOW];

	if (slot->busy)
		return;
	occupy(partner, slot, RECEIVE, partner->receives++);
	MUST(fi_trecv(self.ep, slot->buf, LONGEST, NULL, partner->addr, 0,
		      UINT64_MAX, slot));
}

/* Writes to the partner's region and reads it back, by turns. */
static void access_next(struct partner *partner)
{
	struct slot *slot = &partner->rma;
	bool reading = partner->writes && slot->kind == WRITE;
	struct iovec iov = { .iov_base = slot->buf };
	struct fi_rma_iov target = {
		.addr = (2 * self.card.index + self.card.life % 2) * LONGEST,
		.key = REGION_KEY,
	};
	struct fi_msg_rma msg = { .msg_iov = &iov,
				  .iov_count = 1,
				  .addr = partner->addr,
				  .rma_iov = &target,
				  .rma_iov_count = 1,
				  .context = slot };

	partner->writes += !reading;
	occupy(partner, slot, reading ? READ : WRITE, partner->writes);
	iov.iov_len = target.len = size_of(rma_seed(slot));
	fill(slot->buf, iov.iov_len, rma_seed(slot) + reading);
	MUST(reading ? fi_readmsg(self.ep, &msg, 0) :
		       fi_writemsg(self.ep, &msg, FI_DELIVERY_COMPLETE));
}

/* Receives lag at times, so that some messages arrive unexpected. */
static void post_more(struct partner *partner)
{
	static uint64_t turn;
	uint64_t dice = mix64(self.seed + ++turn);

	for (uint64_t i = dice % WINDOW; i; i--)
		send_next(partner);
	for (int i = 0; (dice >> 8) % 4 && i < WINDOW; i++)
		receive_next(partner);
	if (!partner->rma.busy)
		access_next(partner);
}

static bool is_busy_before(const struct partner *partner, uint64_t round)
{
	bool busy = partner->rma.busy && partner->rma.round < round;

	for (int i = 0; i < WINDOW; i++) {
		busy |= partner->out[i].busy && partner->out[i].round < round;
		busy |= partner->in[i].busy && partner->in[i].round < round;
	}
	return busy;
}

static bool is_killed(struct partner *partner)
{
	struct card card;

	partner->killed = partner->killed ||
			  !read_card(partner->card.index, &card) ||
			  card.life != partner->card.life;
	return partner->killed;
}

static void meet(struct partner *partner)
{
	assert_int_equal(fi_av_insert(self.av, partner->card.address, 1,
				      &partner->addr, 0, NULL),
			 1);
	partner->sends = partner->receives = partner->writes = 0;
	partner->met = true;
	partner->killed = false;
}

void partner_tend(struct partner *partner, uint64_t index, uint64_t round)
{
	/* The death alone must end the operations, so the removal waits. */
	if (partner->met && is_killed(partner) &&
	    !is_busy_before(partner, UINT64_MAX)) {
		MUST(fi_av_remove(self.av, &partner->addr, 1, 0));
		partner->met = false;
	}
	if (!partner->met && read_card(index, &partner->card))
		meet(partner);
	if (partner->met && !partner->killed) {
		post_more(partner);
		partner->round = round;
	}
}

bool partner_has_passed(const struct partner *partner, uint64_t round)
{
	return partner->met && !partner->killed && partner->round == round &&
	       !is_busy_before(partner, round);
}

static void check_message(struct slot *slot,
			  const struct fi_cq_tagged_entry *entry)
{
	uint64_t seed = seed_of(&slot->partner->card, &self.card, entry->tag);

	/* Messages that a killed sender still held leave gaps. */
	if (entry->tag < slot->number ||
	    (entry->tag > slot->number && !is_killed(slot->partner)))
		fail_msg("message %" PRIu64 " came in the place of %" PRIu64,
			 entry->tag, slot->number);
	assert_int_equal(entry->len, size_of(seed));
	assert_filled(slot->buf, entry->len, seed);
	self.messages++;
	self.bytes += entry->len;
}

static void vacate(struct slot *slot)
{
	assert_true(slot->busy);
	slot->busy = false;
}

void slot_succeeded(const struct fi_cq_tagged_entry *entry)
{
	struct slot *slot = entry->op_context;

	vacate(slot);
	if (slot->kind == RECEIVE)
		check_message(slot, entry);
	else if (slot->kind == READ)
		assert_filled(slot->buf, size_of(rma_seed(slot)),
			      rma_seed(slot));
	else /* A late read of the buffer would now deliver wrong bytes. */
		memset(slot->buf, BLANK, 4 * KIB);
}

/* Once our own card is gone, partners may drop us before the kill lands. */
static bool is_doomed(void)
{
	struct card card;

	return !read_card(self.card.index, &card);
}

void slot_failed(struct slot *slot, const char *why)
{
	vacate(slot);
	if (!is_killed(slot->partner) && !is_doomed())
		fail_msg("worker %" PRIu64 " has an error for %" PRIu64
			 ", which lives: %s",
			 self.card.index, slot->partner->card.index, why);
	self.errors++;
}
