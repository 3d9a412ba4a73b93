#include "base/clock.h"
#include "linkx/api/post.h"
#include "linkx/core/atomic.h"

#define TRANSMIT_FLAGS                                                        \
	(FI_COMPLETION | FI_INJECT | FI_REMOTE_CQ_DATA | FI_MORE | FI_FENCE | \
	 FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE |    \
	 FI_LINKX_TIMED)
#define RECEIVE_FLAGS (FI_COMPLETION | FI_LINKX_TIMED)
#define PROBE_FLAGS (FI_PEEK | FI_CLAIM | FI_DISCARD)
#define REFUSED_FLAGS (FI_TRIGGER | FI_MULTICAST | FI_COMMIT_COMPLETE)

static uint64_t flags_for(const struct lx_side *side, uint64_t flags)
{
	if ((flags & LX_SILENT_INJECT) == LX_SILENT_INJECT)
		return flags;
	return flags | side->completion |
	       (flags & LX_DEFAULTS ? side->op_flags : 0);
}

static int check(const struct lx_context *context, const struct lx_side *side,
		 const struct lx_request *request, uint64_t flags)
{
	size_t len = request->source.len | request->sink.len;

	if (unlikely(!context->enabled || !side->port))
		return side->port ? -FI_EOPBADSTATE : -FI_EOPNOTSUPP;
	if (unlikely(flags & REFUSED_FLAGS))
		return -FI_ENOSYS;
	if (unlikely(
		    request->source.count == SIZE_MAX ||
		    request->sink.count == SIZE_MAX ||
		    (flags & (FI_LINKX_TIMED | FI_CLAIM) && !request->context)))
		return -FI_EINVAL;
	if (unlikely(len > LX_MAX_MESSAGE) && request->type != LX_OP_RECV)
		return -FI_EMSGSIZE;
	return 0;
}

static void set_deadline(struct lx_core *core, struct lx_request *request,
			 uint64_t timeout)
{
	const struct fi_linkx_context *own = request->context;
	uint64_t deadline = NEVER;

	if (likely(timeout == NEVER && !(request->flags & FI_LINKX_TIMED)))
		return;
	if (request->flags & FI_LINKX_TIMED) {
		timeout = own->timeout_ns ?: NEVER;
		deadline = own->deadline_ns ?: NEVER;
	}
	core->now = clock_now();
	deadline = MIN(deadline, time_after(core->now, timeout));
	request->deadline = deadline == NEVER ? 0 : deadline;
}

/* While the helper sleeps, the core's time may be hours old. */
static struct lock_pass *lock_for_post(struct lx_ep *ep)
{
	struct lock_pass *pass = lock_enter(&ep->domain->lock);

	if (unlikely(ep->helped))
		ep->core.now = clock_now();
	return pass;
}

ssize_t lx_post_transmit(struct fid_ep *fid, struct lx_request *request,
			 uint64_t flags)
{
	struct lx_context *context = lx_context_of(&fid->fid);
	struct lx_ep *ep = context->ep;
	struct lock_pass *pass;
	bool injected;
	int ret;

	flags = flags_for(&context->tx, flags);
	ret = check(context, &context->tx, request, flags & ~FI_CLAIM);
	if (unlikely(ret))
		return ret;
	/* A comparison's two vectors share the source. */
	if (flags & FI_INJECT &&
	    unlikely(request->source.len >
		     LX_INJECT_SIZE
			     << (request->atomic.form == LX_ATOMIC_COMPARE)))
		return -FI_EMSGSIZE;
	request->flags |= flags & TRANSMIT_FLAGS;
	request->port = context->tx.port;
	if (ep->rx_ctx_bits) {
		if (request->addr >> (64 - ep->rx_ctx_bits) >= LX_MAX_CONTEXTS)
			return -FI_EINVAL;
		request->rx_context = request->addr >> (64 - ep->rx_ctx_bits);
		request->addr &= UINT64_MAX >> ep->rx_ctx_bits;
	}
	injected = (flags & LX_SILENT_INJECT) == LX_SILENT_INJECT;
	pass = lock_for_post(ep);
	set_deadline(&ep->core, request,
		     injected ? NEVER : ep->core.limits.timeout);
	ret = lx_core_transmit(&ep->core, request);
	/* Some callers retry without reading their queue. */
	if (unlikely(ret == -FI_EAGAIN))
		lx_ep_progress(ep);
	lx_ep_touch(ep);
	lock_leave(&ep->domain->lock, pass);
	return ret;
}

static int check_receive(const struct lx_request *request, uint64_t flags)
{
	if (flags & (request->flags & FI_TAGGED ? FI_MULTI_RECV : PROBE_FLAGS))
		return -FI_EBADFLAGS;
	if ((flags & PROBE_FLAGS) == FI_DISCARD ||
	    (flags & PROBE_FLAGS) == PROBE_FLAGS)
		return -FI_EBADFLAGS;
	return flags & FI_MULTI_RECV && request->sink.count != 1 ? -FI_EINVAL :
								   0;
}

ssize_t lx_post_receive(struct fid_ep *fid, struct lx_request *request,
			uint64_t flags)
{
	struct lx_context *context = lx_context_of(&fid->fid);
	struct lx_ep *ep = context->ep;
	struct lock_pass *pass;
	int ret;

	flags = flags_for(&context->rx, flags);
	/* As a default, FI_MULTI_RECV is meant for untagged receives. */
	if (flags & LX_DEFAULTS && request->flags & FI_TAGGED)
		flags &= ~FI_MULTI_RECV;
	ret = check(context, &context->rx, request, flags);
	if (unlikely(ret || (flags & (PROBE_FLAGS | FI_MULTI_RECV) &&
			     (ret = check_receive(request, flags)))))
		return ret;
	request->flags |= flags & (RECEIVE_FLAGS | PROBE_FLAGS | FI_MULTI_RECV);
	request->port = context->rx.port;
	if (!(ep->caps & FI_DIRECTED_RECV) ||
	    (flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM)
		request->addr = FI_ADDR_UNSPEC;
	if (request->addr != FI_ADDR_UNSPEC)
		request->addr &= UINT64_MAX >> ep->rx_ctx_bits;
	pass = lock_for_post(ep);
	if (unlikely(flags & FI_PEEK))
		lx_ep_progress(ep);
	else if (unlikely(lx_core_minds_time(&ep->core)))
		ep->core.now = clock_now();
	set_deadline(&ep->core, request, ep->core.limits.recv_timeout);
	ret = lx_core_receive(&ep->core, request);
	lx_ep_touch(ep);
	lock_leave(&ep->domain->lock, pass);
	return ret;
}
