/* The limits that users can see. */
#ifndef LX_LIMITS_H
#define LX_LIMITS_H

#include "base/util.h"

#define LX_PROTOCOL_VERSION 1
#define LX_MAX_RAILS 32
#define LX_IOV_LIMIT 4
#define LX_INJECT_SIZE (4 * KIB)
#define LX_ATOMIC_SIZE (16 * KIB) /* bytes of one operation's target */
#define LX_MAX_MESSAGE ((size_t) 1 << 47)
#define LX_MAX_CONTEXTS 256
#define LX_MAX_AUTH_KEY 256
#define LX_MAX_ERR_DATA 512

/* Credits for each peer, and receives for each endpoint. */
#define LX_DEFAULT_TX_SIZE ((size_t) 1 << 17)
#define LX_MAX_TX_SIZE ((size_t) 1 << 18)
#define LX_DEFAULT_RX_SIZE ((size_t) 1 << 20)
#define LX_MAX_RX_SIZE ((size_t) 1 << 24)

/* What users can change, in nanoseconds or bytes. NEVER turns a time off. */
struct lx_limits {
	uint64_t timeout;
	uint64_t recv_timeout;
	uint64_t peer_timeout;
	uint64_t linger;
	uint64_t unexpected_age;
	uint64_t unexpected_bytes;
	bool finish_matched; /* a cancel spares a tagged receive that has
				matched */
};

/* In order of preference. The values travel in the handshake. */
enum lx_rail_kind {
	LX_RAIL_SELF,
	LX_RAIL_SHM,
	LX_RAIL_VERBS, /* verbs;ofi_rxm */
	LX_RAIL_RXM,   /* tcp;ofi_rxm */
	LX_RAIL_TCP,
	LX_RAIL_KINDS,
};

#endif
