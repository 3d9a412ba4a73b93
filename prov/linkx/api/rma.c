/* The calls of fi_rma(3). */
#include "linkx/api/post.h"

static ssize_t access_msg(struct fid_ep *ep, uint64_t direction,
			  const struct fi_msg_rma *msg, uint64_t flags)
{
	struct span local = lx_span(msg->msg_iov, msg->iov_count);
	struct lx_target targets[LX_IOV_LIMIT];
	struct lx_request request = {
		.type = direction == FI_READ ? LX_OP_READ : LX_OP_WRITE,
		.flags = FI_RMA | direction,
		.context = msg->context,
		.addr = msg->addr,
		.data = msg->data,
		.target_count = msg->rma_iov_count,
		.targets = targets,
	};
	size_t left = local.len;

	if (msg->rma_iov_count > LX_IOV_LIMIT)
		return -FI_EINVAL;
	/*
	 * The local vector says how much moves; the remote one may be longer.
	 */
	for (size_t i = 0; i < msg->rma_iov_count; i++) {
		const struct fi_rma_iov *remote = &msg->rma_iov[i];

		targets[i] = (struct lx_target){ remote->addr,
						 MIN(remote->len, left),
						 remote->key };
		left -= targets[i].len;
	}
	if (left)
		return -FI_EINVAL;
	if (direction == FI_READ) {
		request.sink = local;
		flags &= ~FI_REMOTE_CQ_DATA;
	} else {
		request.source = local;
	}
	return lx_post_transmit(ep, &request, flags);
}

static ssize_t access_one(struct fid_ep *ep, uint64_t direction,
			  const struct iovec *iov, size_t count, fi_addr_t peer,
			  uint64_t addr, uint64_t key, uint64_t data,
			  void *context, uint64_t flags)
{
	struct fi_rma_iov remote = { addr, SIZE_MAX, key };
	struct fi_msg_rma msg = { iov,	   NULL, count,	  peer,
				  &remote, 1,	 context, data };

	return access_msg(ep, direction, &msg, flags);
}

static ssize_t rma_read(struct fid_ep *ep, void *buf, size_t len, void *desc,
			fi_addr_t peer, uint64_t addr, uint64_t key,
			void *context)
{
	return access_one(ep, FI_READ, LX_IOV(buf, len), 1, peer, addr, key, 0,
			  context, LX_DEFAULTS);
}

static ssize_t rma_readv(struct fid_ep *ep, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t peer,
			 uint64_t addr, uint64_t key, void *context)
{
	return access_one(ep, FI_READ, iov, count, peer, addr, key, 0, context,
			  LX_DEFAULTS);
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg,
			   uint64_t flags)
{
	return access_msg(ep, FI_READ, msg, lx_user_flags(flags));
}

static ssize_t rma_write(struct fid_ep *ep, const void *buf, size_t len,
			 void *desc, fi_addr_t peer, uint64_t addr,
			 uint64_t key, void *context)
{
	return access_one(ep, FI_WRITE, LX_IOV(buf, len), 1, peer, addr, key, 0,
			  context, LX_DEFAULTS);
}

static ssize_t rma_writev(struct fid_ep *ep, const struct iovec *iov,
			  void **desc, size_t count, fi_addr_t peer,
			  uint64_t addr, uint64_t key, void *context)
{
	return access_one(ep, FI_WRITE, iov, count, peer, addr, key, 0, context,
			  LX_DEFAULTS);
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg,
			    uint64_t flags)
{
	return access_msg(ep, FI_WRITE, msg, lx_user_flags(flags));
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buf, size_t len,
			  fi_addr_t peer, uint64_t addr, uint64_t key)
{
	return access_one(ep, FI_WRITE, LX_IOV(buf, len), 1, peer, addr, key, 0,
			  NULL, LX_SILENT_INJECT);
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buf, size_t len,
			     void *desc, uint64_t data, fi_addr_t peer,
			     uint64_t addr, uint64_t key, void *context)
{
	return access_one(ep, FI_WRITE, LX_IOV(buf, len), 1, peer, addr, key,
			  data, context, LX_DEFAULTS | FI_REMOTE_CQ_DATA);
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buf, size_t len,
			      uint64_t data, fi_addr_t peer, uint64_t addr,
			      uint64_t key)
{
	return access_one(ep, FI_WRITE, LX_IOV(buf, len), 1, peer, addr, key,
			  data, NULL, LX_SILENT_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma lx_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
