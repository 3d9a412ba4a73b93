/* Simulated rails, and the pipes, wires and frames that they are made of. */
#ifndef SIM_RAIL_H
#define SIM_RAIL_H

#include "sim/life.h"

struct rail {
	struct lx_rail base;
	struct life *life;
	struct nic *nic;
	bool wedged, reopening;
};

/* A buffer that peers may read by key. */
struct exposure {
	LIST_ENTRY(exposure) sibling;
	uint64_t key;
	uint8_t key_slot;
	struct iovec buf;
	const uint64_t *guard;
	bool concealed;
	size_t answers; /* that will yet be sent out of the buffer */
};

struct read {
	struct lx_chunk *chunk;
	void *to;
	size_t len;
	struct lx_remote remote;
};

enum frame_type {
	FRAME_CONNECT,
	FRAME_PACKET,
	FRAME_READ,
	FRAME_ANSWER,
	FRAME_BREAK,
};

struct frame {
	TAILQ_ENTRY(frame) link;
	enum frame_type type;
	struct end *from;
	struct end *to;	   /* NULL while only its rail is known */
	struct rail *rail; /* that it has arrived at */
	uint64_t sent_at, due;
	int err;
	struct read read;
	struct exposure *source; /* of an answer that is still to be copied */
	size_t len;
	uint8_t bytes[];
};

/* Frames on their way in one direction, in order. */
struct wire {
	struct event event;
	struct path path;
	struct frame_list frames;
	uint64_t stalled_until;
};

/* One end of a pipe. On a rail with no connections there is no other. */
struct end {
	struct lx_pipe pipe;
	TAILQ_ENTRY(end) sibling;
	struct rail *rail;
	struct end *other;
	struct lx_netaddr addr;
	uint64_t remote_life;
	struct wire out;
	struct wire back; /* what the far kernel or adapter answers by itself */
	bool known;	  /* to the core */
	bool severed, hung_up;
};

static inline struct rail *rail_of(struct lx_rail *base)
{
	return container_of(base, struct rail, base);
}

static inline struct end *end_of(struct lx_pipe *pipe)
{
	return container_of(pipe, struct end, pipe);
}

/* rail.c */
void rails_open(struct life *life);
void rails_poll(struct life *life);
/* The process is gone: nothing more leaves it. */
void rails_sever(struct life *life);
void rails_close(struct life *life);
/* The rail that listens at the far end of a path, if any. */
struct rail *rail_at(struct path path, const struct lx_netaddr *addr);

/* wire.c */
struct end *end_new(struct rail *rail, struct path path);
struct frame *frame_new(struct end *from, enum frame_type type, size_t len);
void wire_send(struct wire *wire, struct frame *frame);
/* Nothing more is sent or received, and the other end will notice. */
void end_sever(struct end *end);
/* The same, and the core is told. */
void end_break(struct end *end, int err);
/* Where packets from an end with no connection go; NULL for nowhere. */
struct rail *end_target(const struct end *end);

/* reads.c */
int reads_start(struct lx_pipe *pipe, struct lx_chunk *chunk, void *buf,
		size_t len, const struct lx_remote *remote);
uint64_t reads_expose(struct lx_rail *base, const struct iovec *buf,
		      const uint64_t *guard, void **handle);
void reads_conceal(struct lx_rail *base, void *handle);
void reads_serve_by_owner(struct end *end, const struct read *read);
void reads_serve_by_adapter(struct end *reader, const struct read *read);
void reads_fill_answer(struct frame *frame);
void reads_finish(const struct frame *frame);

/* knock.c */
int knock_start(struct lx_rail *base, struct lx_lane *lane,
		const struct lx_netaddr *addr, void **handle);
void knock_end(struct lx_rail *base, void *handle);
void knocks_poll(struct life *life);

/* dump.c */
void dump_packet(const struct end *end, const char *verb, const uint8_t *bytes,
		 size_t len);

#endif
