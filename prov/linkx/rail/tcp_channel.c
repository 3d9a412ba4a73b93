/* What the core does with a tcp connection. */
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

#include "linkx/rail/socket.h"
#include "linkx/rail/tcp.h"

/* The adapter passes the channel as the source. */
static void *place(struct peer_owner *owner,
		   const struct fi_peer_match_attr *attr, void **buf)
{
	struct lx_channel *channel = (void *) (uintptr_t) attr->addr;
	struct lx_post *post = lx_post_new_recv(channel, attr->msg_size);

	if (post)
		*buf = post->packet->bytes;
	else
		lx_channel_fail(channel, FI_ENOMEM);
	return post;
}

void lx_tcp_post_receive(struct tcp *tcp, struct tcp_channel *channel)
{
	if (peer_adapter_post(&tcp->adapter, channel->ep, (uintptr_t) channel,
			      LX_MAX_PACKET))
		lx_channel_fail(&channel->channel, FI_ECONNRESET);
}

void lx_tcp_end_dial(struct tcp *tcp, struct tcp_channel *channel)
{
	tcp->dial_count -= channel->dialing;
	channel->dialing = false;
}

void lx_tcp_hang_up(struct lx_pipe *pipe)
{
	struct tcp_channel *channel = channel_of(pipe);
	struct tcp *tcp = tcp_of(pipe->rail);

	lx_tcp_end_dial(tcp, channel);
	if (tcp->short_of_one == channel)
		tcp->short_of_one = NULL;
	/* Closing alone would leave it open in a forked child. */
	if (channel->ep)
		fi_shutdown(channel->ep, 0);
	LX_CLOSE(channel->ep);
	lx_channel_close(&channel->channel);
}

int lx_tcp_open_channel(struct lx_rail *rail, struct fi_info *info,
			struct tcp_channel **result)
{
	struct tcp *tcp = tcp_of(rail);
	struct tcp_channel *channel =
		lx_channel_new(&tcp->driver, rail, sizeof(*channel));
	int ret;

	if (!channel)
		return -FI_ENOMEM;
	tcp->took_descriptor = true;
	ret = fi_endpoint(tcp->domain, info, &channel->ep, channel);
	if (!ret)
		ret = fi_ep_bind(channel->ep, &tcp->eq->fid, 0);
	if (!ret)
		ret = fi_ep_bind(channel->ep, &tcp->adapter.cq->fid,
				 FI_SEND | FI_RECV);
	if (!ret)
		ret = fi_enable(channel->ep);
	if (ret) {
		lx_tcp_hang_up(&channel->channel.pipe);
		return ret;
	}
	for (int i = 0; i < LX_TCP_RECEIVES; i++)
		lx_tcp_post_receive(tcp, channel);
	*result = channel;
	return 0;
}

/* Beyond its subnet, only the routing table knows which interface will do. */
static struct lx_netaddr source_for(const struct lx_rail *rail,
				    const struct lx_netaddr *addr)
{
	struct lx_netaddr source = { .family = addr->family };

	if (lx_netaddr_within(&rail->card.addr, addr))
		memcpy(source.ip, rail->card.addr.ip, sizeof(source.ip));
	return source;
}

static int tcp_dial(struct lx_rail *rail, const struct lx_netaddr *addr,
		    const struct lx_card *card, struct lx_pipe **pipe)
{
	struct lx_netaddr source = source_for(rail, addr);
	struct tcp *tcp = tcp_of(rail);
	struct tcp_channel *channel;
	struct sockaddr_storage to;
	int ret;

	ret = lx_info_set_source(tcp->info, &source);
	if (!ret)
		ret = lx_tcp_open_channel(rail, tcp->info, &channel);
	if (ret)
		return ret;
	lx_netaddr_to_sockaddr(addr, &to);
	ret = fi_connect(channel->ep, &to, LX_TCP_PASSWORD,
			 sizeof(LX_TCP_PASSWORD));
	if (ret) {
		lx_tcp_hang_up(&channel->channel.pipe);
		return ret;
	}
	channel->dialing = tcp->driver.active = true;
	tcp->dial_count++;
	*pipe = &channel->channel.pipe;
	return 0;
}

static void tcp_send(struct lx_pipe *pipe, struct lx_packet *packet)
{
	struct tcp_channel *channel = channel_of(pipe);
	struct lx_driver *driver = channel->channel.driver;
	struct lx_post *post = lx_channel_queue(&channel->channel, packet);

	if (unlikely(!post))
		return;
	driver->active = true;
	if (unlikely(fi_send(channel->ep, packet->bytes, packet->len, NULL, 0,
			     post)))
		lx_post_free(post);
	else
		TAILQ_INSERT_TAIL(&driver->pending, post, sibling);
}

static int tcp_read(struct lx_pipe *pipe, struct lx_chunk *chunk, void *buf,
		    size_t len, const struct lx_remote *remote)
{
	struct tcp_channel *channel = channel_of(pipe);
	struct lx_post *post = lx_post_new(&channel->channel, LX_POST_READ);
	int ret;

	if (!post)
		return -FI_ENOMEM;
	post->chunk = chunk;
	ret = fi_read(channel->ep, buf, len, NULL, 0, remote->offset,
		      remote->key, post);
	if (ret)
		lx_post_free(post);
	else
		TAILQ_INSERT_TAIL(&channel->channel.driver->pending, post,
				  sibling);
	return ret;
}

static uint64_t tcp_expose(struct lx_rail *rail, const struct iovec *buf,
			   const uint64_t *guard, void **exposure)
{
	struct fid_mr *mr;

	if (fi_mr_reg(tcp_of(rail)->domain, buf->iov_base, buf->iov_len,
		      FI_REMOTE_READ, 0, *guard, 0, &mr, NULL))
		return 0;
	tcp_of(rail)->driver.exposures++;
	*exposure = mr;
	return *guard;
}

static void tcp_conceal(struct lx_rail *rail, void *exposure)
{
	tcp_of(rail)->driver.exposures--;
	fi_close(exposure);
}

static int tcp_knock(struct lx_rail *rail, struct lx_lane *lane,
		     const struct lx_netaddr *addr, void **knock)
{
	struct lx_netaddr source = source_for(rail, addr);
	struct tcp *tcp = tcp_of(rail);
	int ret = lx_knock_start(tcp->knocks, lane, &source, addr, knock);

	tcp->knock_count += !ret;
	tcp->took_descriptor = true;
	return ret;
}

static void tcp_end_knock(struct lx_rail *rail, void *knock)
{
	lx_knock_end(tcp_of(rail)->knocks, knock);
	tcp_of(rail)->knock_count--;
}

const struct lx_rail_ops lx_tcp_rail_ops = {
	.dial = tcp_dial,
	.hang_up = lx_tcp_hang_up,
	.send = tcp_send,
	.read = tcp_read,
	.expose = tcp_expose,
	.conceal = tcp_conceal,
	.knock = tcp_knock,
	.end_knock = tcp_end_knock,
};

const struct peer_owner_ops lx_tcp_owner_ops = { place, lx_post_complete };
