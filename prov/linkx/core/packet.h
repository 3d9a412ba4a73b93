/* Buffers for packets, shared by count between a stream and the rails. */
#ifndef LX_PACKET_H
#define LX_PACKET_H

#include <stdalign.h>

#include "base/pool.h"
#include "linkx/core/wire.h"

#define LX_PACKET_CLASSES 4

struct lx_packet {
	STAILQ_ENTRY(lx_packet) link;
	struct pool *pool;
	uint32_t refs;
	uint32_t capacity;
	size_t len;
	/* While unacknowledged: its lane, and whether that has delivered it */
	struct lx_lane *lane;
	bool landed;
	alignas(8) uint8_t bytes[];
};

struct lx_packets {
	struct pool pools[LX_PACKET_CLASSES];
};

static inline size_t lx_packet_class_size(size_t index)
{
	static const size_t sizes[LX_PACKET_CLASSES] = { 256, 4 * KIB + 128,
							 16 * KIB + 128,
							 LX_MAX_PACKET };

	return sizes[index];
}

static inline void lx_packets_init(struct lx_packets *packets)
{
	for (size_t i = 0; i < LX_PACKET_CLASSES; i++)
		pool_init(&packets->pools[i],
			  sizeof(struct lx_packet) + lx_packet_class_size(i),
			  3 * MIB);
}

static inline void lx_packets_close(struct lx_packets *packets)
{
	for (size_t i = 0; i < LX_PACKET_CLASSES; i++)
		pool_close(&packets->pools[i]);
}

/* An empty packet with room for size bytes, at most LX_MAX_PACKET. */
static inline struct lx_packet *lx_packet_new(struct lx_packets *packets,
					      size_t size)
{
	struct lx_packet *packet;
	size_t index = 0;

	while (lx_packet_class_size(index) < size)
		index++;
	packet = pool_get(&packets->pools[index]);
	if (unlikely(!packet))
		return NULL;
	packet->pool = &packets->pools[index];
	packet->refs = 1;
	packet->capacity = lx_packet_class_size(index);
	packet->len = 0;
	return packet;
}

static inline struct lx_header *lx_packet_header(struct lx_packet *packet)
{
	return (struct lx_header *) packet->bytes;
}

static inline struct lx_packet *lx_packet_hold(struct lx_packet *packet)
{
	packet->refs++;
	return packet;
}

static inline void lx_packet_release(struct lx_packet *packet)
{
	if (!--packet->refs)
		pool_put(packet->pool, packet);
}

#endif
