/* Extensions of the linkx provider. fi_linkx(7) describes them. */
#ifndef FI_EXT_LINKX_H
#define FI_EXT_LINKX_H

#include <stdint.h>

#include <rdma/fabric.h>
#include <rdma/fi_endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A time limit that never runs out. */
#define FI_LINKX_OFF UINT64_MAX

/*
 * Options for fi_setopt and fi_getopt at level FI_OPT_ENDPOINT. Each is a
 * uint64_t, in nanoseconds or bytes, and may be changed at any time.
 */
enum {
	FI_OPT_LINKX_TIMEOUT = -0x4c580000,
	FI_OPT_LINKX_RECV_TIMEOUT,
	FI_OPT_LINKX_PEER_TIMEOUT,
	FI_OPT_LINKX_LINGER,
	FI_OPT_LINKX_UNEXPECTED_AGE,
	FI_OPT_LINKX_UNEXPECTED_BYTES,
};

/*
 * A flag for fi_sendmsg and its like: the operation's context is a struct
 * fi_linkx_context, whose limits replace the endpoint's. The earlier of the
 * two applies, and zero means none.
 */
#define FI_LINKX_TIMED (1ULL << 60)

struct fi_linkx_context {
	struct fi_context2 context;
	uint64_t timeout_ns;  /* from the call */
	uint64_t deadline_ns; /* on CLOCK_MONOTONIC */
};

struct fi_linkx_stats {
	uint64_t peers;
	uint64_t peer_failures;
	uint64_t failovers;
	uint64_t replayed_packets;
	uint64_t bad_packets;
	uint64_t expired; /* operations and messages */
	uint64_t cancelled;
	uint64_t dropped; /* unexpected messages past their age */
	uint64_t unexpected;
	uint64_t unexpected_bytes;
	uint64_t pending_sends;
	uint64_t posted_receives;
};

#define FI_LINKX_NAME_MAX 96

struct fi_linkx_rail_stats {
	char name[FI_LINKX_NAME_MAX]; /* "shm", "tcp:eth0" */
	uint64_t sent_bytes;	      /* in packets */
	uint64_t received_bytes;      /* in packets */
	uint64_t pulled_bytes; /* bulk data that this endpoint received */
	uint64_t lanes_up;
	uint64_t lane_failures;
};

struct fi_linkx_peer_stats {
	char name[FI_LINKX_NAME_MAX];
	uint64_t lanes;
	uint64_t lanes_up;
	uint64_t credits;
	uint64_t eager_bytes; /* that the peer has agreed to buffer */
	uint64_t unacked_packets;
	uint64_t unexpected;
	uint64_t unexpected_bytes;
	uint64_t pending_sends;
	uint64_t pending_receives; /* directed at it, or matched with it */
};

enum fi_linkx_lane_role {
	FI_LINKX_ROLE_DOWN,
	FI_LINKX_ROLE_STANDBY,
	FI_LINKX_ROLE_BULK,    /* takes a share of large payloads */
	FI_LINKX_ROLE_PRIMARY, /* and carries all else */
};

#define FI_LINKX_IP_MAX 48

struct fi_linkx_lane_stats {
	char rail[FI_LINKX_NAME_MAX];
	char local_ip[FI_LINKX_IP_MAX]; /* empty for shm */
	char remote_ip[FI_LINKX_IP_MAX];
	char cause[FI_LINKX_NAME_MAX]; /* why it is down */
	enum fi_linkx_lane_role role;
	uint64_t sent_bytes;
	uint64_t received_bytes;
	uint64_t pulled_bytes;
	uint64_t failures;
	uint64_t rtt_ns;
	uint64_t silent_ns;	   /* the age of an unanswered probe */
	uint64_t bytes_per_second; /* of pulls; 0 until measured */
};

enum fi_linkx_event_type {
	FI_LINKX_LANE_UP,
	FI_LINKX_LANE_DOWN,
	FI_LINKX_PEER_UP,
	FI_LINKX_PEER_DOWN,
};

/* The strings last only as long as the call that passes them. */
struct fi_linkx_event {
	enum fi_linkx_event_type type;
	fi_addr_t addr; /* FI_ADDR_NOTAVAIL for a peer outside the AV */
	const char *peer;
	const char *rail; /* NULL for an event of the whole peer */
	const char *cause;
};

/* Runs on any thread with the domain locked, so it must not call linkx. */
typedef void fi_linkx_event_fn(const struct fi_linkx_event *event, void *arg);

/* fi_open_ops(&ep->fid, FI_LINKX_OPS, 0, (void **) &ops, NULL) */
#define FI_LINKX_OPS "linkx ops 1"

struct fi_linkx_ops {
	size_t size;
	/* What is left of tx_attr->size for one peer. */
	ssize_t (*credits)(struct fid_ep *ep, fi_addr_t addr);
	/* flags: FI_SEND, FI_READ, FI_WRITE or FI_ATOMIC, and FI_INJECT. */
	ssize_t (*cost)(struct fid_ep *ep, uint64_t flags, size_t len);
	int (*stats)(struct fid_ep *ep, struct fi_linkx_stats *stats);
	/* Returns -FI_ENOENT past the last rail. */
	int (*rail_stats)(struct fid_ep *ep, size_t index,
			  struct fi_linkx_rail_stats *stats);
	/* Replaces the subscriber; NULL ends the subscription. */
	int (*subscribe)(struct fid_ep *ep, fi_linkx_event_fn *fn, void *arg);
	/* These return -FI_ENOENT for an unused peer, or past its last lane. */
	int (*peer_stats)(struct fid_ep *ep, fi_addr_t addr,
			  struct fi_linkx_peer_stats *stats);
	int (*lane_stats)(struct fid_ep *ep, fi_addr_t addr, size_t index,
			  struct fi_linkx_lane_stats *stats);
};

#ifdef __cplusplus
}
#endif

#endif
