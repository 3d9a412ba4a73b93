/* The calls of fi_msg(3) and fi_tagged(3). */
#include "linkx/api/post.h"

HOT_PATH static ssize_t transmit(struct fid_ep *ep, uint64_t kind,
				 const struct iovec *iov, size_t count,
				 fi_addr_t addr, uint64_t tag, uint64_t data,
				 void *context, uint64_t flags)
{
	struct lx_request request;

	lx_request_init(&request, LX_OP_SEND, kind | FI_SEND, addr, context);
	request.tag = tag;
	request.data = data;
	request.source = lx_span(iov, count);
	return lx_post_transmit(ep, &request, flags);
}

HOT_PATH static ssize_t receive(struct fid_ep *ep, uint64_t kind,
				const struct iovec *iov, size_t count,
				fi_addr_t addr, uint64_t tag, uint64_t ignore,
				void *context, uint64_t flags)
{
	struct lx_request request;

	lx_request_init(&request, LX_OP_RECV, kind | FI_RECV, addr, context);
	request.tag = tag;
	request.ignore = ignore;
	request.sink = lx_span(iov, count);
	return lx_post_receive(ep, &request, flags);
}

static ssize_t msg_recv(struct fid_ep *ep, void *buf, size_t len, void *desc,
			fi_addr_t addr, void *context)
{
	return receive(ep, FI_MSG, LX_IOV(buf, len), 1, addr, 0, 0, context,
		       LX_DEFAULTS);
}

static ssize_t msg_recvv(struct fid_ep *ep, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t addr,
			 void *context)
{
	return receive(ep, FI_MSG, iov, count, addr, 0, 0, context,
		       LX_DEFAULTS);
}

static ssize_t msg_recvmsg(struct fid_ep *ep, const struct fi_msg *msg,
			   uint64_t flags)
{
	return receive(ep, FI_MSG, msg->msg_iov, msg->iov_count, msg->addr, 0,
		       0, msg->context, lx_user_flags(flags));
}

static ssize_t msg_send(struct fid_ep *ep, const void *buf, size_t len,
			void *desc, fi_addr_t addr, void *context)
{
	return transmit(ep, FI_MSG, LX_IOV(buf, len), 1, addr, 0, 0, context,
			LX_DEFAULTS);
}

static ssize_t msg_sendv(struct fid_ep *ep, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t addr,
			 void *context)
{
	return transmit(ep, FI_MSG, iov, count, addr, 0, 0, context,
			LX_DEFAULTS);
}

static ssize_t msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg,
			   uint64_t flags)
{
	return transmit(ep, FI_MSG, msg->msg_iov, msg->iov_count, msg->addr, 0,
			msg->data, msg->context, lx_user_flags(flags));
}

static ssize_t msg_inject(struct fid_ep *ep, const void *buf, size_t len,
			  fi_addr_t addr)
{
	return transmit(ep, FI_MSG, LX_IOV(buf, len), 1, addr, 0, 0, NULL,
			LX_SILENT_INJECT);
}

static ssize_t msg_senddata(struct fid_ep *ep, const void *buf, size_t len,
			    void *desc, uint64_t data, fi_addr_t addr,
			    void *context)
{
	return transmit(ep, FI_MSG, LX_IOV(buf, len), 1, addr, 0, data, context,
			LX_DEFAULTS | FI_REMOTE_CQ_DATA);
}

static ssize_t msg_injectdata(struct fid_ep *ep, const void *buf, size_t len,
			      uint64_t data, fi_addr_t addr)
{
	return transmit(ep, FI_MSG, LX_IOV(buf, len), 1, addr, 0, data, NULL,
			LX_SILENT_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg lx_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = msg_recv,
	.recvv = msg_recvv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

static ssize_t tagged_recv(struct fid_ep *ep, void *buf, size_t len, void *desc,
			   fi_addr_t addr, uint64_t tag, uint64_t ignore,
			   void *context)
{
	return receive(ep, FI_TAGGED, LX_IOV(buf, len), 1, addr, tag, ignore,
		       context, LX_DEFAULTS);
}

static ssize_t tagged_recvv(struct fid_ep *ep, const struct iovec *iov,
			    void **desc, size_t count, fi_addr_t addr,
			    uint64_t tag, uint64_t ignore, void *context)
{
	return receive(ep, FI_TAGGED, iov, count, addr, tag, ignore, context,
		       LX_DEFAULTS);
}

static ssize_t tagged_recvmsg(struct fid_ep *ep,
			      const struct fi_msg_tagged *msg, uint64_t flags)
{
	/*
	 * A peek or a discard has no use for a buffer, and callers leave it
	 * unset.
	 */
	size_t count = flags & (FI_PEEK | FI_DISCARD) ? 0 : msg->iov_count;

	return receive(ep, FI_TAGGED, msg->msg_iov, count, msg->addr, msg->tag,
		       msg->ignore, msg->context, lx_user_flags(flags));
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buf, size_t len,
			   void *desc, fi_addr_t addr, uint64_t tag,
			   void *context)
{
	return transmit(ep, FI_TAGGED, LX_IOV(buf, len), 1, addr, tag, 0,
			context, LX_DEFAULTS);
}

static ssize_t tagged_sendv(struct fid_ep *ep, const struct iovec *iov,
			    void **desc, size_t count, fi_addr_t addr,
			    uint64_t tag, void *context)
{
	return transmit(ep, FI_TAGGED, iov, count, addr, tag, 0, context,
			LX_DEFAULTS);
}

static ssize_t tagged_sendmsg(struct fid_ep *ep,
			      const struct fi_msg_tagged *msg, uint64_t flags)
{
	return transmit(ep, FI_TAGGED, msg->msg_iov, msg->iov_count, msg->addr,
			msg->tag, msg->data, msg->context,
			lx_user_flags(flags));
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buf, size_t len,
			     fi_addr_t addr, uint64_t tag)
{
	return transmit(ep, FI_TAGGED, LX_IOV(buf, len), 1, addr, tag, 0, NULL,
			LX_SILENT_INJECT);
}

static ssize_t tagged_senddata(struct fid_ep *ep, const void *buf, size_t len,
			       void *desc, uint64_t data, fi_addr_t addr,
			       uint64_t tag, void *context)
{
	return transmit(ep, FI_TAGGED, LX_IOV(buf, len), 1, addr, tag, data,
			context, LX_DEFAULTS | FI_REMOTE_CQ_DATA);
}

static ssize_t tagged_injectdata(struct fid_ep *ep, const void *buf, size_t len,
				 uint64_t data, fi_addr_t addr, uint64_t tag)
{
	return transmit(ep, FI_TAGGED, LX_IOV(buf, len), 1, addr, tag, data,
			NULL, LX_SILENT_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged lx_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = tagged_recv,
	.recvv = tagged_recvv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};
