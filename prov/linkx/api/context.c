/* Binds queues and counters to contexts, and opens a scalable endpoint's. */
#include "linkx/api/object.h"

#define TX_COUNTED (FI_SEND | FI_READ | FI_WRITE)

static struct lx_waitable *of_queue(struct peer_cq *queue)
{
	return &container_of(queue, struct lx_cq, queue)->waitable;
}

static struct lx_waitable *of_counter(struct peer_cntr *counter)
{
	return &container_of(counter, struct lx_cntr, counter)->waitable;
}

static int bind_side(struct lx_context *context, struct lx_side *side,
		     struct lx_cq *cq, uint64_t flags)
{
	int ret;

	if (!side->port)
		return 0;
	if (side->port->cq)
		return -FI_EINVAL;
	ret = lx_waitable_bind(&cq->waitable, context->ep);
	if (!ret) {
		side->port->cq = &cq->queue;
		side->completion =
			flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
	}
	return ret;
}

static int bind_cq(struct lx_context *context, struct lx_cq *cq, uint64_t flags)
{
	int ret = 0;

	if (flags & ~(FI_SEND | FI_RECV | FI_SELECTIVE_COMPLETION))
		return -FI_EBADFLAGS;
	if (cq->waitable.domain != context->ep->domain)
		return -FI_EDOMAIN;
	if (flags & FI_SEND)
		ret = bind_side(context, &context->tx, cq, flags);
	if (flags & FI_RECV && !ret)
		ret = bind_side(context, &context->rx, cq, flags);
	return ret;
}

static int bind_cntr(struct lx_context *context, struct lx_cntr *cntr,
		     uint64_t flags)
{
	if (flags & ~LX_COUNTED_FLAGS)
		return -FI_EBADFLAGS;
	if (cntr->waitable.domain != context->ep->domain)
		return -FI_EDOMAIN;
	for (; flags; flags &= flags - 1) {
		size_t index = lx_counter_index(flags);
		struct lx_port *port = (FI_READ << index) & TX_COUNTED ?
					       context->tx.port :
					       context->rx.port;
		int ret;

		if (!port)
			continue;
		ret = port->cntrs[index] ?
			      -FI_EINVAL :
			      lx_waitable_bind(&cntr->waitable, context->ep);
		if (ret)
			return ret;
		port->cntrs[index] = &cntr->counter;
	}
	return 0;
}

static int bind_locked(struct lx_context *context, struct fid *other,
		       uint64_t flags)
{
	switch (other->fclass) {
	case FI_CLASS_AV:
		return lx_ep_bind_av(
			context->ep,
			container_of(other, struct lx_av, fid.fid));
	case FI_CLASS_CQ:
		return bind_cq(context,
			       container_of(other, struct lx_cq, fid.fid),
			       flags);
	case FI_CLASS_CNTR:
		return bind_cntr(context,
				 container_of(other, struct lx_cntr, fid.fid),
				 flags);
	case FI_CLASS_EQ:
		return 0;
	default:
		return -FI_EINVAL;
	}
}

int lx_context_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct lx_context *context = lx_context_of(fid);
	int ret = -FI_EOPBADSTATE;

	lx_lock(context->ep->domain);
	if (!context->enabled)
		ret = bind_locked(context, other, flags);
	lx_unlock(context->ep->domain);
	return ret;
}

static void unbind_port(struct lx_ep *ep, struct lx_port *port)
{
	if (!port)
		return;
	lx_core_abandon_port(&ep->core, port);
	if (port->cq)
		lx_waitable_unbind(of_queue(port->cq), ep);
	port->cq = NULL;
	for (size_t i = 0; i < LX_COUNTERS; i++) {
		if (port->cntrs[i])
			lx_waitable_unbind(of_counter(port->cntrs[i]), ep);
		port->cntrs[i] = NULL;
	}
}

void lx_context_unbind(struct lx_context *context)
{
	unbind_port(context->ep, context->tx.port);
	unbind_port(context->ep, context->rx.port);
}

static int enable(struct lx_context *context)
{
	int ret = lx_ep_start(context->ep);

	if (!ret)
		context->enabled = true;
	return ret;
}

static int op_flags(struct lx_context *context, bool set, uint64_t *flags)
{
	uint64_t direction = *flags & (FI_SEND | FI_RECV);
	struct lx_side *side =
		direction == FI_SEND ? &context->tx : &context->rx;

	if (direction != FI_SEND && direction != FI_RECV)
		return -FI_EINVAL;
	if (set)
		side->op_flags = *flags & ~direction;
	else
		*flags = side->op_flags;
	return 0;
}

int lx_context_control(struct fid *fid, int command, void *arg)
{
	switch (command) {
	case FI_ENABLE:
		return enable(lx_context_of(fid));
	case FI_GETOPSFLAG:
	case FI_SETOPSFLAG:
		return op_flags(lx_context_of(fid), command == FI_SETOPSFLAG,
				arg);
	default:
		return -FI_ENOSYS;
	}
}

static int getname(fid_t fid, void *addr, size_t *len)
{
	const struct lx_ep *ep = lx_context_of(fid)->ep;
	size_t room = *len;

	if (room && addr)
		memcpy(addr, ep->core.card.name, MIN(room, ep->name_size));
	*len = ep->name_size;
	return room < ep->name_size ? -FI_ETOOSMALL : 0;
}

static struct fi_ops_cm cm_ops = {
	sizeof(struct fi_ops_cm), LX_UNSUPPORTED, getname,
	LX_UNSUPPORTED,		  LX_UNSUPPORTED, LX_UNSUPPORTED,
	LX_UNSUPPORTED,		  LX_UNSUPPORTED, LX_UNSUPPORTED,
	LX_UNSUPPORTED,
};

static struct fi_ops_collective collective_ops = {
	sizeof(struct fi_ops_collective),
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
	LX_UNSUPPORTED,
};

void lx_context_init(struct lx_context *context, struct lx_ep *ep,
		     size_t fclass, struct fi_ops *ops, void *user_context)
{
	context->fid = (struct fid_ep){ .fid = { fclass, user_context, ops },
					.ops = &lx_ep_ops,
					.cm = &cm_ops,
					.msg = &lx_msg_ops,
					.rma = &lx_rma_ops,
					.tagged = &lx_tagged_ops,
					.atomic = &lx_atomic_ops,
					.collective = &collective_ops };
	context->ep = ep;
	context->tx.op_flags = ep->info->tx_attr->op_flags;
	context->rx.op_flags = ep->info->rx_attr->op_flags;
}

static int context_close(struct fid *fid)
{
	struct lx_context *context = lx_context_of(fid);
	struct lx_ep *ep = context->ep;

	lx_lock(ep->domain);
	lx_context_unbind(context);
	ep->open_contexts--;
	lx_ep_touch(ep);
	lx_unlock(ep->domain);
	free(context);
	return 0;
}

static struct fi_ops fid_ops = LX_FID_OPS(context_close, lx_context_bind,
					  lx_context_control, lx_ext_open);

static int context_open(struct fid_ep *sep, size_t fclass, int index,
			const uint64_t *flags, struct fid_ep **result,
			void *user_context)
{
	struct lx_ep *ep = lx_context_of(&sep->fid)->ep;
	bool transmits = fclass == FI_CLASS_TX_CTX;
	size_t count = transmits ? MAX(ep->info->ep_attr->tx_ctx_cnt, 1) :
				   ep->core.rx_port_count;
	struct lx_context *context;
	struct lx_side *side;

	if (sep->fid.fclass != FI_CLASS_SEP || index < 0 ||
	    (size_t) index >= count)
		return -FI_EINVAL;
	context = calloc(1, sizeof(*context));
	if (!context)
		return -FI_ENOMEM;
	lx_context_init(context, ep, fclass, &fid_ops, user_context);
	side = transmits ? &context->tx : &context->rx;
	side->port = transmits ? &context->tx_port : &ep->core.rx_ports[index];
	if (flags)
		side->op_flags = *flags;
	lx_lock(ep->domain);
	ep->open_contexts++;
	lx_unlock(ep->domain);
	*result = &context->fid;
	return 0;
}

int lx_tx_context_open(struct fid_ep *sep, int index, struct fi_tx_attr *attr,
		       struct fid_ep **tx, void *context)
{
	return context_open(sep, FI_CLASS_TX_CTX, index,
			    attr ? &attr->op_flags : NULL, tx, context);
}

int lx_rx_context_open(struct fid_ep *sep, int index, struct fi_rx_attr *attr,
		       struct fid_ep **rx, void *context)
{
	return context_open(sep, FI_CLASS_RX_CTX, index,
			    attr ? &attr->op_flags : NULL, rx, context);
}
