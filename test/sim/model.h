/*
 * What the application may expect. The model sees requests, completions, events
 * and memory, and none of the protocol: it knows a message by its envelope.
 */
#ifndef SIM_MODEL_H
#define SIM_MODEL_H

#include "sim/buffer.h"
#include "sim/life.h"

enum job_state {
	JOB_PENDING,
	JOB_SUCCEEDED,
	JOB_FAILED,
	JOB_ABANDONED, /* its endpoint closed or crashed */
};

/* An operation, from the application's side. It is its own context. */
struct job {
	uint64_t claim; /* the core's, in a context */
	TAILQ_ENTRY(job) sibling;
	struct life *life;
	struct contact *contact; /* NULL for any source */
	uint64_t target_life;	 /* 0 if its peer was yet to be met */
	struct lx_request request;
	size_t len;
	struct buffer source, sink;
	struct timer deadline;
	uint64_t serial, end_serial;
	uint64_t posted_at, ended_at, expires_at;
	enum job_state state;
	int err;
	char error_text[LX_MAX_ERR_DATA / 2];
	bool cancelled;

	/* Of sends. A turn is a receive's serial and a place in its buffer. */
	TAILQ_ENTRY(job) inbound;
	struct job *taker;
	uint64_t turn, earliest_turn, latest_turn;
	bool arrived, received, discarded;
	struct iovec place; /* in a multi-receive buffer */

	/* Of receives */
	struct job *message;  /* that it has found or claimed */
	uint64_t passed_over; /* when a later one took what it would have */

	/* Of reads, writes and atomics */
	struct window *window;
	struct tally *tally;
	struct lx_target targets[LX_IOV_LIMIT];
	enum lx_cause trespass; /* the error that it asks for */
	size_t slot;
	bool notified;
};

/* job.c: fill in the request's flags and the like, and then post */
struct job *job_new(struct life *life, enum lx_op_type type,
		    struct contact *contact, size_t len);
struct job *job_new_send(struct life *life, struct contact *contact, size_t len,
			 uint64_t tag);
struct job *job_new_receive(struct life *life, struct contact *contact,
			    size_t len, uint64_t tag, uint64_t ignore);
/* The receive that takes the message which a peek has claimed. */
struct job *job_new_claim(struct job *peek, size_t len);
void job_set_timeout(struct job *job, uint64_t timeout);
/* Returns false if the core, with good reason, did not take it. */
bool job_post(struct job *job);
void job_cancel(struct job *job);
void job_end(struct job *job, enum job_state state);
const char *job_name(const struct job *job);

/* Its success is reported to nobody. */
static inline bool job_is_silent(const struct job *job)
{
	return !(job->request.flags & FI_COMPLETION);
}

static inline bool job_is_receive(const struct job *job)
{
	return job->request.type == LX_OP_RECV;
}

static inline bool job_has_claim(const struct job *job)
{
	return job->request.flags & FI_PEEK && job->message &&
	       job->message->taker == job && !job->message->discarded;
}

/* model.c */
void model_begin(uint64_t seed);
void model_check_step(struct life *life);
void model_check_removal(struct life *life, const struct contact *contact);
void model_abandon(struct life *life);
/* Stops all faults, has everything drain, and closes every endpoint. */
void model_finish(void);

/* matching.c */
bool matching_suits(const struct job *receive, const struct job *send);
/* Gives the send an envelope that no other to its node has. */
void matching_make_distinct(struct job *send);
void matching_check_receive(struct job *receive,
			    const struct peer_completion *done);
void matching_check_send(struct job *send);
/* For when all that was sent has arrived. */
void matching_check_at_rest(const struct life *life);
void matching_check_losses(const struct node *node);

/* cause.c */
void cause_check_event(const struct fi_linkx_event *event, void *arg);
void cause_check_error(const struct job *job,
		       const struct peer_completion *done);
void cause_note_removal(struct life *life, const struct contact *contact);
/* Whether a send that was injected or succeeded may never be received. */
bool cause_excuses_loss(const struct job *send);

/* memory.c */
/* The region that the contact's latest life keeps for this one's accesses. */
struct window *window_for(struct life *life, struct contact *contact,
			  size_t len);
size_t window_len(const struct window *window);
bool window_is_open_to(const struct window *window, const struct job *job);
void window_close_one(struct life *life);
/* Aims a read, a write or an atomic one of these at the window's start. */
void memory_aim(struct job *job, struct window *window);
/* An atomic that counts itself at the contact; NULL if there is no room. */
struct job *memory_new_count(struct life *life, struct contact *contact);
void memory_check_access(struct job *job);
void memory_check_notice(struct life *life, const struct peer_completion *done);
/* A message has arrived, which may have to come after writes. */
void memory_note_message(const struct job *send, const struct life *receiver);
void memory_check_history(const struct life *life);

#endif
