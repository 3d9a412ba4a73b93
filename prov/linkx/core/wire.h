/* The layout of packets. docs/wire.md says what each part means. */
#ifndef LX_WIRE_H
#define LX_WIRE_H

#include <assert.h>

#include "linkx/core/address.h"
#include "linkx/core/limits.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Packets are little-endian, and are read in place."
#endif

#define LX_MAX_PAYLOAD (64 * KIB)
#define LX_MAX_PACKET (LX_MAX_PAYLOAD + 512)
#define LX_MAX_FETCH (256 * KIB)
/* Unacknowledged at once; fewer than a rail's queue holds. */
#define LX_WINDOW_PACKETS 256
/* Rails that share a memory key share a slot in an offer. */
#define LX_KEY_SLOTS 12
#define LX_NO_KEY_SLOT 0xff

enum {
	LX_SEQUENCED = 1 << 0,
	LX_WANT_ACK = 1 << 1,
	LX_WANT_RECEIPT = 1 << 2,
	LX_SPILLED = 1 << 3, /* not on the lane that the sender prefers */
};

struct lx_header {
	uint8_t version;
	uint8_t flags;
	uint16_t reserved;
	uint32_t seq;
	uint64_t token;	 /* the receiver's; 0 in the handshake */
	uint32_t ack;	 /* the next packet that the sender expects */
	uint32_t credit; /* the sum of all its grants */
};
static_assert(sizeof(struct lx_header) == 24, "wire size");

enum lx_record_type {
	/* In sequenced packets */
	LX_MESSAGE,
	LX_WRITE,
	LX_READ,
	LX_ATOMIC,
	LX_REPLY,
	LX_WITHDRAW,
	LX_CREDIT,
	LX_LANE_DOWN,
	LX_CARD,
	/* Each alone in a packet outside the sequence */
	LX_PING,
	LX_PONG,
	LX_FETCH,
	LX_PIECE,
	LX_RECEIPT,
	LX_BYE,
	/* The handshake */
	LX_HELLO,
	LX_JOIN,
	LX_WELCOME,
	LX_RECORD_TYPES,
};

enum {
	/* The optional words, which follow the head in this order */
	LX_HAS_TAG = 1 << 0,
	LX_HAS_DATA = 1 << 1,
	LX_HAS_ID = 1 << 2,
	LX_HAS_TIME = 1 << 3, /* two: the sender's clock, the time remaining */

	LX_OFFERED = 1 << 4, /* the payload stays with its owner */
};

/* The next record starts at the next multiple of 8 bytes. */
struct lx_record_head {
	uint8_t type;
	uint8_t flags;
	uint8_t context; /* the receive context of a scalable endpoint */
	uint8_t detail;	 /* a count of targets, or an enum lx_cause */
	uint32_t size;	 /* of the words and the body */
};
static_assert(sizeof(struct lx_record_head) == 8, "wire size");

/* Only the window can be read directly; the rest must be fetched. */
struct lx_offer {
	uint64_t len;
	uint64_t window_offset, window_len, window_addr;
	uint64_t keys[]; /* by slot; 0 for none */
};
static_assert(sizeof(struct lx_offer) == 32, "wire size");

struct lx_target {
	uint64_t addr, len, key;
};
static_assert(sizeof(struct lx_target) == 24, "wire size");

struct lx_atomic_call {
	uint8_t form, datatype, op;
	uint8_t reserved[5];
};
static_assert(sizeof(struct lx_atomic_call) == 8, "wire size");

struct lx_credit_call {
	uint32_t wanted, returned;
};
static_assert(sizeof(struct lx_credit_call) == 8, "wire size");

struct lx_lane_name {
	uint32_t generation;
	uint8_t sender_rail, receiver_rail;
	uint16_t reserved;
};
static_assert(sizeof(struct lx_lane_name) == 8, "wire size");

struct lx_fetch {
	uint64_t id, offset;
	uint32_t len, serial;
};
static_assert(sizeof(struct lx_fetch) == 24, "wire size");

struct lx_rail_card {
	uint8_t kind;
	uint8_t key_slot;
	uint8_t nic; /* equal for rails on one interface */
	uint8_t standby;
	/*
	 * For shm, ip names the reach of the memory and port counts reopenings.
	 */
	struct lx_netaddr addr;
};
static_assert(sizeof(struct lx_rail_card) == 24, "wire size");

/* Who an endpoint is. Only the rails in use travel. */
struct lx_card {
	uint64_t life;
	uint64_t host;
	uint32_t pid;
	uint32_t rail_count;
	uint8_t name[LX_ADDRESS_SIZE]; /* as fi_getname gives it */
	struct lx_rail_card rails[LX_MAX_RAILS];
};
static_assert(offsetof(struct lx_card, rails) == 88, "wire size");

#define LX_PROOF_SIZE 16

/* The body of each step of the handshake. The sender's card follows. */
struct lx_greeting {
	struct lx_lane_name lane;
	uint64_t sender_token, receiver_token;
	uint64_t epoch; /* rises with each peer that the sender takes on */
	uint64_t clock;
	uint64_t nonce;
	uint8_t proof[LX_PROOF_SIZE];
};
static_assert(sizeof(struct lx_greeting) == 64, "wire size");

static inline size_t lx_card_size(const struct lx_card *card)
{
	return offsetof(struct lx_card, rails) +
	       card->rail_count * sizeof(card->rails[0]);
}

/* Sequence numbers and credit wrap around. */
static inline bool lx_before(uint32_t a, uint32_t b)
{
	return (int32_t) (a - b) < 0;
}

#endif
