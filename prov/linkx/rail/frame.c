/*
 * Cuts packets into frames that a provider sends eagerly, and joins them again.
 * The provider's own ways with larger messages hang or crash when a peer dies.
 *
 * A frame's tag holds its sender, its packet's length and its offset in it.
 * An odd offset on shm is a locker's ticket instead, and the frame is empty.
 */
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "linkx/rail/bell.h"
#include "linkx/rail/rdm.h"

#define FIELD_BITS 17
#define FIELD_MASK ((UINT64_C(1) << FIELD_BITS) - 1)
#define SENDER_MASK (UINT64_MAX << 2 * FIELD_BITS)
static_assert(LX_MAX_PACKET <= FIELD_MASK, "a length fits its field");

/* rxm has one queue for all peers, which a stuck one must not fill. */
#define MOST_FRAMES 32
/* A peer that collects nothing for this long may have lost its tickets. */
#define LOCKER_PATIENCE (1 * MSEC)

uint64_t lx_frame_sender(uint64_t life)
{
	return life & SENDER_MASK;
}

static uint64_t tag_for(const struct lx_rdm *rdm,
			const struct lx_packet *packet, size_t offset)
{
	return lx_frame_sender(rdm->driver.core->card.life) |
	       packet->len << FIELD_BITS | offset;
}

/* Returns -FI_ENOSPC if the packet had better go in frames. */
static int send_by_locker(struct lx_rdm *rdm, struct lx_rdm_channel *channel,
			  const struct lx_packet *packet)
{
	int ticket = lx_locker_deposit(&rdm->room, &channel->tenant, packet),
	    ret;
	uint64_t now = rdm->driver.core->now;

	if (ticket < 0)
		return now - channel->deposited_at < LOCKER_PATIENCE ?
			       -FI_EAGAIN :
			       -FI_ENOSPC;
	ret = fi_tinject(rdm->ep, NULL, 0, channel->addr,
			 tag_for(rdm, packet, 2 * ticket + 1));
	if (ret)
		lx_locker_recall(&rdm->room, ticket);
	else
		channel->deposited_at = now;
	return ret;
}

static int send_frame(struct lx_rdm *rdm, struct lx_rdm_channel *channel,
		      struct lx_packet *packet, size_t offset, size_t len)
{
	uint64_t tag = tag_for(rdm, packet, offset);
	struct lx_post *post;
	int ret;

	if (rdm->quirks->local)
		return fi_tinject(rdm->ep, packet->bytes + offset, len,
				  channel->addr, tag);
	if (channel->frames == MOST_FRAMES ||
	    !(post = lx_post_new(&channel->channel, LX_POST_FRAME)))
		return -FI_EAGAIN;
	post->packet = lx_packet_hold(packet);
	TAILQ_INSERT_TAIL(&rdm->driver.pending, post, sibling);
	channel->frames++;
	ret = fi_tsend(rdm->ep, packet->bytes + offset, len, NULL,
		       channel->addr, tag, post);
	if (ret) {
		channel->frames--;
		TAILQ_REMOVE(&rdm->driver.pending, post, sibling);
		lx_post_free(post);
	}
	return ret;
}

/* Returns whether the whole packet has gone. */
static bool send_frames(struct lx_rdm *rdm, struct lx_rdm_channel *channel,
			struct lx_packet *packet, size_t *sent)
{
	while (*sent < packet->len && likely(rdm->ep)) {
		size_t len = packet->len;
		int ret = -FI_ENOSPC;

		if (len > rdm->frame && channel->bell && !*sent)
			ret = send_by_locker(rdm, channel, packet);
		if (ret == -FI_ENOSPC) {
			len = MIN(len - *sent, rdm->frame);
			ret = send_frame(rdm, channel, packet, *sent, len);
		}
		if (unlikely(ret)) {
			if (ret != -FI_EAGAIN)
				lx_channel_fail(&channel->channel, -ret);
			return false;
		}
		*sent += len;
	}
	return *sent == packet->len;
}

static void ring(struct lx_rdm_channel *channel)
{
	if (channel->bell && unlikely(lx_bell_answer(channel->bell)))
		lx_pipe_wake(&channel->channel.pipe);
}

static void back_up(struct lx_rdm *rdm, struct lx_rdm_channel *channel,
		    struct lx_post *post)
{
	TAILQ_INSERT_TAIL(&channel->unsent, post, sibling);
	if (!channel->is_backed_up)
		TAILQ_INSERT_TAIL(&rdm->backed_up, channel, backed_up);
	channel->is_backed_up = true;
}

HOT_PATH void lx_rdm_send(struct lx_pipe *pipe, struct lx_packet *packet)
{
	struct lx_rdm_channel *channel = (struct lx_rdm_channel *) pipe;
	struct lx_rdm *rdm = lx_rdm_of(pipe->rail);
	struct lx_post *post;
	size_t sent = 0;

	rdm->driver.active = true;
	if (unlikely(channel->is_backed_up ||
		     !send_frames(rdm, channel, packet, &sent)) &&
	    (post = lx_channel_queue(&channel->channel, packet))) {
		post->len = sent;
		back_up(rdm, channel, post);
	}
	ring(channel);
}

/* It may complete inside the call, so it is pending before that. */
static bool start_read(struct lx_rdm *rdm, struct lx_rdm_channel *channel,
		       struct lx_post *post)
{
	int ret;

	if (!rdm->ep)
		return false;
	TAILQ_INSERT_TAIL(&rdm->driver.pending, post, sibling);
	channel->reads++;
	ret = fi_read(rdm->ep, post->buf, post->len, NULL, channel->addr,
		      post->addr, post->key, post);
	if (!ret)
		return true;
	channel->reads--;
	TAILQ_REMOVE(&rdm->driver.pending, post, sibling);
	if (ret == -FI_EAGAIN)
		return false;
	/* The buffer could not be registered, so the core will fetch. */
	post->kind = LX_POST_UNREAD;
	TAILQ_INSERT_TAIL(&rdm->driver.done, post, sibling);
	return true;
}

void lx_frames_read(struct lx_rdm_channel *channel, struct lx_post *post)
{
	struct lx_rdm *rdm = lx_rdm_of(channel->channel.pipe.rail);

	rdm->driver.active = true;
	if (channel->is_backed_up || !start_read(rdm, channel, post))
		back_up(rdm, channel, post);
}

/* Returns whether the post, which is in no list, has been dealt with. */
static bool resume(struct lx_rdm *rdm, struct lx_rdm_channel *channel,
		   struct lx_post *post)
{
	if (post->kind == LX_POST_READ)
		return start_read(rdm, channel, post);
	if (!send_frames(rdm, channel, post->packet, &post->len))
		return false;
	lx_post_free(post);
	return true;
}

static void retry(struct lx_rdm *rdm, struct lx_rdm_channel *channel)
{
	struct lx_post *post;

	while ((post = TAILQ_FIRST(&channel->unsent))) {
		TAILQ_REMOVE(&channel->unsent, post, sibling);
		if (!resume(rdm, channel, post)) {
			TAILQ_INSERT_HEAD(&channel->unsent, post, sibling);
			break;
		}
	}
	ring(channel);
	TAILQ_REMOVE(&rdm->backed_up, channel, backed_up);
	channel->is_backed_up = post;
	if (post)
		TAILQ_INSERT_TAIL(&rdm->backed_up, channel, backed_up);
}

/* One channel a poll, so that stuck peers cost the others little. */
void lx_frames_retry(struct lx_rdm *rdm)
{
	struct lx_rdm_channel *channel;

	while ((channel = TAILQ_FIRST(&rdm->backed_up))) {
		retry(rdm, channel);
		if (channel->is_backed_up)
			return;
	}
}

static void drop_assembly(struct lx_rdm_channel *channel)
{
	if (!channel->assembly)
		return;
	TAILQ_REMOVE(&channel->channel.driver->pending, channel->assembly,
		     sibling);
	lx_post_free(channel->assembly);
	channel->assembly = NULL;
}

void lx_frames_drop(struct lx_rdm_channel *channel)
{
	struct lx_rdm *rdm = lx_rdm_of(channel->channel.pipe.rail);
	struct lx_post *post;

	drop_assembly(channel);
	while ((post = TAILQ_FIRST(&channel->unsent))) {
		TAILQ_REMOVE(&channel->unsent, post, sibling);
		lx_post_free(post);
	}
	if (channel->is_backed_up)
		TAILQ_REMOVE(&rdm->backed_up, channel, backed_up);
	channel->is_backed_up = false;
}

static void start_assembly(struct lx_rdm_channel *channel, size_t len)
{
	drop_assembly(channel);
	channel->assembly = lx_post_new_recv(&channel->channel, len);
	if (likely(channel->assembly))
		channel->assembly->packet->len = len;
}

/* The frame itself adds nothing to the packet. */
static void *place_ticket(struct lx_rdm *rdm, struct lx_rdm_channel *channel,
			  size_t len, unsigned int ticket, void **buf)
{
	struct lx_post *post;

	start_assembly(channel, len);
	post = channel->assembly;
	if (!post || !lx_locker_collect(&channel->bell->lockers,
					rdm->driver.core->card.life, ticket,
					post->packet))
		return NULL;
	post->len = len;
	*buf = post->packet->bytes;
	return post;
}

HOT_PATH static void *place(struct peer_owner *owner,
			    const struct fi_peer_match_attr *attr, void **buf)
{
	struct lx_rdm *rdm = container_of(owner, struct lx_rdm, driver.owner);
	size_t len = attr->tag >> FIELD_BITS & FIELD_MASK;
	size_t offset = attr->tag & FIELD_MASK;
	struct lx_rdm_channel *channel = NULL;
	struct lx_post *post;

	rdm->heard = true;
	if (likely(attr->addr < rdm->by_addr_size))
		channel = rdm->by_addr[attr->addr];
	if (unlikely(!channel ||
		     channel->sender != lx_frame_sender(attr->tag) ||
		     len > LX_MAX_PACKET))
		return NULL;
	if (offset % 2 && channel->bell && !attr->msg_size)
		return place_ticket(rdm, channel, len, offset / 2, buf);
	if (likely(!offset))
		start_assembly(channel, len);
	post = channel->assembly;
	if (unlikely(!post || post->len != offset || post->packet->len != len ||
		     offset + attr->msg_size > len))
		return NULL;
	*buf = post->packet->bytes + offset;
	return post;
}

HOT_PATH static void complete(struct peer_owner *owner, void *context,
			      size_t len, int err)
{
	struct lx_rdm *rdm = container_of(owner, struct lx_rdm, driver.owner);
	struct lx_post *post = context;
	struct lx_rdm_channel *channel =
		(struct lx_rdm_channel *) post->channel;

	if (post->kind == LX_POST_RECV) {
		if (post->len + len < post->packet->len && !err) {
			post->len += len;
			return;
		}
		channel->assembly = NULL;
	} else if (post->kind == LX_POST_READ) {
		channel->reads--;
	} else {
		channel->frames--;
		rdm->stranded -= post->channel->closed;
	}
	rdm->errored |= err != 0;
	lx_post_complete(owner, post, len, err);
}

const struct peer_owner_ops lx_frame_ops = { place, complete };
